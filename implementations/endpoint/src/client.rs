//! The client's life: wait for the path, do its workload, report.

use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quicrig_datapath::Datapath;

use crate::event_loop::{Endpoint, Paths};
use crate::request::Url;
use crate::{Options, Path, Stack, Workload, event_loop, link, report, trust, workloads};

const PATH_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn run<S: Stack>(options: &Options) -> Result<()> {
    let urls = options.urls()?;
    trust::require_authority()?;
    let workload = Workload::client(workloads::job_for(options, urls.clone())?);
    let mut stack = S::new(options, workload.clone(), &[])?;
    let mut datapath = match options.datapath.link_timeout.zip(urls.first()) {
        // The card is ours from the start, and its reset is over before the clocks run.
        Some((patience, url)) => {
            let mut datapath = stack.open_datapath(&options.datapath)?;
            let path = open_path(datapath.as_mut(), url)?;
            link::await_server(datapath.as_mut(), path, patience)?;
            wait_for_path()?;
            link::discard_answers(datapath.as_mut())?;
            datapath
        }
        // A raw datapath takes over the interface, so it must not open before this.
        None => wait_for_path().and_then(|()| Ok(stack.open_datapath(&options.datapath)?))?,
    };

    let paths = if options.perf.is_some() { one_path() } else { Box::new(open_path) };
    let mut client = Endpoint::new(options, stack, workload, paths);
    let is_done = client.run(datapath.as_mut());
    report::write::<S>(options, datapath.as_ref(), &client.activity, &client.workload)?;
    ensure!(is_done?, "stopped before its work was complete");
    Ok(())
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

/// From a new port, and over IPv4 where the name has both families.
fn open_path(datapath: &mut dyn Datapath, Url { host, port, .. }: &Url) -> Result<Path> {
    let addresses =
        (&**host, *port).to_socket_addrs().with_context(|| format!("cannot resolve {host}"))?;
    let peer = addresses.min_by_key(SocketAddr::is_ipv6).context("the name has no address")?;
    let source = datapath.source_for(peer.ip()).with_context(|| format!("no route to {peer}"))?;
    Ok(Path { local: SocketAddr::new(source, datapath.listen(0)?), peer })
}

/// With a port for each connection, sockets would need a system call for each in every turn. That
/// would be a cost of this client, and would pass for a gain of bypass.
fn one_path() -> Paths {
    let mut shared = None;
    Box::new(move |datapath, server| match shared {
        Some(path) => Ok(path),
        None => Ok(*shared.insert(open_path(datapath, server)?)),
    })
}
