//! The server's life: listen, serve until stopped, report.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::Result;
use quicrig_datapath::Datapath;

use crate::{Options, Stack, TestCase, Www, event_loop, report};

const PORT: u16 = 443;
const PREFERRED_PORT: u16 = 4433;

pub(crate) fn run<S: Stack>(options: &Options) -> Result<()> {
    let mut datapath = quicrig_datapath::open(&options.datapath)?;
    datapath.listen(PORT)?;
    let preferred = match options.testcase {
        TestCase::ConnectionMigration => listen_on_preferred_addresses(datapath.as_mut())?,
        _ => Vec::new(),
    };
    let mut server = S::server(options, Www::new(&options.www)?, &preferred)?;
    event_loop::run_until(datapath.as_mut(), &mut server, |_| None::<()>)?;
    report::write(options, datapath.as_ref(), &[])
}

fn listen_on_preferred_addresses(datapath: &mut dyn Datapath) -> Result<Vec<SocketAddr>> {
    datapath.listen(PREFERRED_PORT)?;
    let mut addresses = Vec::new();
    for name in ["server4", "server6"] {
        addresses.extend((name, PREFERRED_PORT).to_socket_addrs()?.next());
    }
    Ok(addresses)
}
