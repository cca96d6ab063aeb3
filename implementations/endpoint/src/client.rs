//! The client's life: wait for the path, make the test's connections one by one, report.

use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quicrig_datapath::Datapath;

use crate::event_loop::Activity;
use crate::request::Url;
use crate::{
    Client, Fetch, Options, Path, Stack, TestCase, Transport, event_loop, link, report, trust,
};

const PATH_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn run<S: Stack>(options: &Options) -> Result<()> {
    let urls = options.requests.split_whitespace().map(Url::parse).collect::<Result<Vec<_>>>()?;
    trust::require_authority()?;
    let mut client = S::client(options)?;
    let mut datapath = match options.datapath.link_timeout.zip(urls.first()) {
        // The card is ours from the start, and its reset is over before the clocks run.
        Some((patience, url)) => {
            let mut datapath = client.open_datapath(&options.datapath)?;
            let path = open_path(datapath.as_mut(), &url.host, url.port)?;
            link::await_server(datapath.as_mut(), path, patience)?;
            wait_for_path()?;
            link::discard_answers(datapath.as_mut())?;
            datapath
        }
        // A raw datapath takes over the interface, so it must not open before this.
        None => wait_for_path().and_then(|()| Ok(client.open_datapath(&options.datapath)?))?,
    };

    let (mut finished, mut activity) = (Vec::new(), Activity::new());
    let outcome =
        Fetch::plan(urls, options.testcase, options.sink).into_iter().try_for_each(|fetch| {
            let path = open_path(datapath.as_mut(), fetch.host(), fetch.port())?;
            client.connect(fetch, path)?;
            if options.testcase == TestCase::VersionNegotiation {
                return expect_version_negotiation(datapath.as_mut(), &mut client, &mut activity);
            }
            let outcome = Client::take_finished;
            let fetch =
                event_loop::run_until(datapath.as_mut(), &mut client, &mut activity, outcome)?;
            finished.push(fetch.context("stopped before the downloads were complete")?);
            Ok(())
        });
    report::write::<S>(options, datapath.as_ref(), &activity, &finished)?;
    outcome
}

fn wait_for_path() -> Result<()> {
    let deadline = Instant::now() + PATH_TIMEOUT;
    while let Err(error) = TcpStream::connect(("sim", 57832)) {
        ensure!(Instant::now() < deadline, "sim:57832 did not open: {error}");
        ensure!(!event_loop::is_stop_requested(), "stopped while waiting for sim:57832");
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// Each connection gets a port of its own, and IPv4 where the name has both families.
fn open_path(datapath: &mut dyn Datapath, host: &str, port: u16) -> Result<Path> {
    let addresses =
        (host, port).to_socket_addrs().with_context(|| format!("cannot resolve {host}"))?;
    let peer = addresses.min_by_key(SocketAddr::is_ipv6).context("the name has no address")?;
    let source = datapath.source_for(peer.ip()).with_context(|| format!("no route to {peer}"))?;
    Ok(Path { local: SocketAddr::new(source, datapath.listen(0)?), peer })
}

/// The adapter has offered a reserved version. The test ends when the library gives that up.
fn expect_version_negotiation<C: Client>(
    datapath: &mut dyn Datapath,
    client: &mut C,
    activity: &mut Activity,
) -> Result<()> {
    let refusal = |client: &mut C| client.was_refused_its_version().then_some(());
    let outcome = event_loop::run_until(datapath, client, activity, refusal);
    // To most adapters it is a connection that ended early.
    if client.was_refused_its_version() {
        return Ok(());
    }
    outcome?.context("stopped before a valid Version Negotiation packet arrived")
}
