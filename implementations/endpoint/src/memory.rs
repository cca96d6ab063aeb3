//! A stack's own limit: its client and its server take turns in one process, with no I/O between
//! them, and each one's working time is counted apart.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quicrig_datapath::{Counters, Datapath, Effective};
use serde_json::json;

use crate::event_loop::Endpoint;
use crate::{
    Datagram, Options, Path, Role, SERVER_PORT, Stack, Transmit, Workload, event_loop, server,
    trust, workloads,
};

const HOST: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));
const CLIENT_PORT: u16 = 50_000;

/// Prints what the client's workload reports, and each role's `busy_ns`.
pub(crate) fn run<S: Stack>(options: &Options) -> Result<()> {
    trust::require_authority()?;
    let as_role = |role| Options { role, ..options.clone() };
    let mut server = server::endpoint::<S>(&as_role(Role::Server), &[])?;
    let workload = Workload::client(workloads::job_for(options, options.urls()?)?);
    let path = Path { local: (HOST, CLIENT_PORT).into(), peer: (HOST, SERVER_PORT).into() };
    let stack = S::new(&as_role(Role::Client), workload.clone(), &[])?;
    let mut client = Endpoint::new(options, stack, workload, Box::new(move |_, _| Ok(path)));
    let (mut near, mut far) = End::pair(options.datapath.max_payload(false));
    while !client.workload.is_done() {
        ensure!(!event_loop::is_stop_requested(), "stopped before its work was complete");
        near.turn(&mut client)?;
        far.turn(&mut server)?;
    }
    let [near, far] = [near, far].map(|end| end.busy.as_nanos() as u64);
    let (key, done) = client.workload.report();
    println!("{}", json!({key: done, "busy_ns": {"client": near, "server": far}}));
    Ok(())
}

/// The datagrams on their way in one direction. A buffer is handed over, and never copied.
#[derive(Default)]
struct Direction {
    sent: VecDeque<(Transmit, Vec<u8>)>,
    spare: Vec<Vec<u8>>,
}

type Shared = Rc<RefCell<Direction>>;

struct End {
    incoming: Shared,
    outgoing: Shared,
    lent: Vec<u8>,
    busy: Duration,
}

impl End {
    fn pair(max_payload: usize) -> (Self, Self) {
        let end = |incoming: &Shared, outgoing: &Shared| Self {
            incoming: incoming.clone(),
            outgoing: outgoing.clone(),
            lent: vec![0; max_payload],
            busy: Duration::ZERO,
        };
        let (one, other) = Default::default();
        (end(&one, &other), end(&other, &one))
    }

    fn turn(&mut self, endpoint: &mut Endpoint<impl Stack>) -> Result<()> {
        let began = Instant::now();
        if endpoint.turn(self)?.has_worked {
            self.busy += began.elapsed();
        }
        Ok(())
    }
}

impl Datapath for End {
    fn listen(&mut self, port: u16) -> io::Result<u16> {
        Ok(port)
    }

    fn source_for(&self, _peer: IpAddr) -> io::Result<IpAddr> {
        Ok(HOST)
    }

    fn receive(&mut self, deliver: &mut dyn FnMut(Datagram<'_>)) -> io::Result<usize> {
        let (Direction { sent, spare }, mut count) = (&mut *self.incoming.borrow_mut(), 0);
        for (Transmit { path, ecn, len, segment_len, .. }, mut buffer) in sent.drain(..) {
            let path = Path { local: path.peer, peer: path.local };
            for payload in buffer[..len].chunks_mut(segment_len.max(1)) {
                deliver(Datagram { path, ecn, payload });
                count += 1;
            }
            spare.push(buffer);
        }
        Ok(count)
    }

    fn lend(&mut self) -> Option<&mut [u8]> {
        Some(&mut self.lent)
    }

    fn commit(&mut self, transmit: Transmit) -> io::Result<()> {
        let mut outgoing = self.outgoing.borrow_mut();
        let next = outgoing.spare.pop().unwrap_or_else(|| vec![0; self.lent.len()]);
        outgoing.sent.push_back((transmit, std::mem::replace(&mut self.lent, next)));
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn wait(&mut self, _timeout: Duration) -> io::Result<()> {
        Ok(())
    }

    fn effective(&self) -> Effective {
        Effective::new()
    }

    fn counters(&self) -> Counters {
        Counters::default()
    }

    fn sent_bytes(&self) -> u64 {
        0
    }
}
