//! The server's life: listen, serve until stopped, report.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::Result;

use crate::event_loop::Activity;
use crate::{Options, Stack, TestCase, Transport, Www, event_loop, report};

pub const SERVER_PORT: u16 = 443;
const PREFERRED_PORT: u16 = 4433;

pub(crate) fn run<S: Stack>(options: &Options) -> Result<()> {
    let is_moving = options.testcase == TestCase::ConnectionMigration;
    let preferred = if is_moving { preferred_addresses()? } else { Vec::new() };
    let mut server = S::server(options, Www::new(&options.www)?, &preferred)?;
    let mut datapath = server.open_datapath(&options.datapath)?;
    datapath.listen(SERVER_PORT)?;
    if is_moving {
        datapath.listen(PREFERRED_PORT)?;
    }
    let mut activity = Activity::new();
    event_loop::run_until(datapath.as_mut(), &mut server, &mut activity, |_| None::<()>)?;
    // The connections that are still open count their retransmissions as they end.
    drop(server);
    report::write::<S>(options, datapath.as_ref(), &activity, &[])
}

fn preferred_addresses() -> Result<Vec<SocketAddr>> {
    let mut addresses = Vec::new();
    for name in ["server4", "server6"] {
        addresses.extend((name, PREFERRED_PORT).to_socket_addrs()?.next());
    }
    Ok(addresses)
}
