//! The server's life: listen, serve until stopped, report.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::Result;
use quicrig_datapath::Datapath;

use crate::event_loop::Endpoint;
use crate::workloads::Service;
use crate::www::Www;
use crate::{Options, Stack, TestCase, Workload, report};

pub const SERVER_PORT: u16 = 443;
const PREFERRED_PORT: u16 = 4433;

pub(crate) fn run<S: Stack>(options: &Options) -> Result<()> {
    let is_moving = options.testcase == TestCase::ConnectionMigration;
    let preferred = if is_moving { preferred_addresses()? } else { Vec::new() };
    let mut server = endpoint::<S>(options, &preferred)?;
    let mut datapath = server.stack.open_datapath(&options.datapath)?;
    datapath.listen(SERVER_PORT)?;
    if is_moving {
        datapath.listen(PREFERRED_PORT)?;
    }
    server.run(datapath.as_mut())?;
    let Endpoint { stack, workload, activity, .. } = server;
    // The connections that are still open count their retransmissions as they end.
    drop(stack);
    report::write::<S>(options, datapath.as_ref(), &activity, &workload)
}

pub(crate) fn endpoint<S: Stack>(
    options: &Options,
    preferred: &[SocketAddr],
) -> Result<Endpoint<S>> {
    let workload = Workload::server(Service::new(options.protocol, Www::new(&options.www)?));
    let paths = Box::new(|_: &mut dyn Datapath, _: &_| unreachable!("a server never connects"));
    Ok(Endpoint::new(options, S::new(options, workload.clone(), preferred)?, workload, paths))
}

fn preferred_addresses() -> Result<Vec<SocketAddr>> {
    let mut addresses = Vec::new();
    for name in ["server4", "server6"] {
        addresses.extend((name, PREFERRED_PORT).to_socket_addrs()?.next());
    }
    Ok(addresses)
}
