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

use crate::request::Url;
use crate::{
    Client, Datagram, Fetch, Options, Path, Role, SERVER_PORT, Stack, Transmit, Transport, Www,
    event_loop, report, trust,
};

const HOST: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));
const CLIENT_PORT: u16 = 50_000;

/// Prints the client's `transfer`, as in its report, and each role's `busy_ns`.
pub(crate) fn run<S: Stack>(options: &Options) -> Result<()> {
    trust::require_authority()?;
    let as_role = |role| Options { role, ..options.clone() };
    let mut server = S::server(&as_role(Role::Server), Www::new(&options.www)?, &[])?;
    let mut client = S::client(&as_role(Role::Client))?;
    let urls = options.requests.split_whitespace().map(Url::parse).collect::<Result<_>>()?;
    for fetch in Fetch::plan(urls, options.testcase, options.sink) {
        let path = Path { local: (HOST, CLIENT_PORT).into(), peer: (HOST, SERVER_PORT).into() };
        client.connect(fetch, path)?;
        let (mut near, mut far) = End::pair(options.datapath.max_payload(false));
        let fetch = loop {
            ensure!(!event_loop::is_stop_requested(), "stopped before the download was complete");
            near.turn(&mut client)?;
            far.turn(&mut server)?;
            if let Some(fetch) = client.take_finished() {
                break fetch;
            }
        };
        let [client, server] = [near, far].map(|end| end.busy.as_nanos() as u64);
        let busy_ns = json!({"client": client, "server": server});
        println!("{}", json!({"transfer": report::transfer(&[fetch]), "busy_ns": busy_ns}));
    }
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

    fn turn(&mut self, transport: &mut impl Transport) -> Result<()> {
        let began = Instant::now();
        if event_loop::turn(self, transport)?.has_worked {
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
