//! The checks that every backend must pass. `conformance reflect` sends each datagram back;
//! `conformance drive PEER...` puts it to work. conformance.sh runs the two over every link.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use quicrig_datapath::{Config, Datapath, Ecn, Path, Transmit, Variables};

const PORTS: [u16; 2] = [443, 4433];
const PATIENCE: Duration = Duration::from_secs(20);

type Message = (Path, Ecn, Vec<u8>);

fn main() -> io::Result<()> {
    let config = Config::from_variables(&Variables::from_process())?;
    let mut datapath = quicrig_datapath::open(&config)?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments[0] == "reflect" {
        return reflect(datapath.as_mut());
    }
    for peer in &arguments[1..] {
        let peer: IpAddr = peer.parse().expect("an IP address");
        let local = SocketAddr::new(datapath.source_for(peer)?, datapath.listen(0)?);
        let path = Path { local, peer: SocketAddr::new(peer, PORTS[0]) };
        let max_len = config.max_payload(peer.is_ipv6());
        let mut driver = Driver { datapath: datapath.as_mut(), path, max_len };
        driver.the_first_datagram_waits_for_its_neighbour();
        driver.every_size_comes_back_intact();
        driver.a_burst_keeps_its_order_and_takes_few_calls();
        driver.a_train_is_cut_into_datagrams();
        driver.ecn_marks_cross_the_link();
        driver.each_port_answers_from_itself();
        driver.an_unsendable_datagram_costs_only_itself();
        driver.an_idle_wait_ends_in_time();
    }
    let effective = datapath.effective().into_iter().map(|(name, value)| format!("{name}={value}"));
    println!("conforms with {}", effective.collect::<Vec<_>>().join(" "));
    Ok(())
}

fn reflect(datapath: &mut dyn Datapath) -> io::Result<()> {
    for port in PORTS {
        datapath.listen(port)?;
    }
    println!("ready");
    loop {
        let messages = receive(datapath);
        send(datapath, &messages);
    }
}

fn receive(datapath: &mut dyn Datapath) -> Vec<Message> {
    let mut messages = Vec::new();
    datapath.receive(&mut |d| messages.push((d.path, d.ecn, d.payload.to_vec()))).unwrap();
    if messages.is_empty() {
        datapath.wait(Duration::from_millis(10)).unwrap();
    }
    messages
}

fn send(datapath: &mut dyn Datapath, messages: &[Message]) {
    for (path, ecn, payload) in messages {
        datapath.lend().expect("room")[..payload.len()].copy_from_slice(payload);
        datapath.commit(Transmit { ecn: *ecn, ..Transmit::single(*path, payload.len()) }).unwrap();
    }
    datapath.flush().unwrap();
}

struct Driver<'a> {
    datapath: &'a mut dyn Datapath,
    path: Path,
    max_len: usize,
}

impl Driver<'_> {
    fn message(&self, len: usize) -> Message {
        (self.path, Ecn::NotEct, std::iter::repeat_with(|| fastrand::u8(..)).take(len).collect())
    }

    fn has(&self, feature: &str) -> bool {
        self.datapath.effective().get(feature).is_none_or(|value| value == "on")
    }

    #[track_caller]
    fn expect(&mut self, expected: &[Message]) {
        let (mut messages, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        while messages.len() < expected.len() && Instant::now() < deadline {
            messages.extend(receive(self.datapath));
        }
        assert_eq!(messages.len(), expected.len(), "datagrams that came back");
        assert!(messages == expected, "a datagram came back changed or out of order");
    }

    #[track_caller]
    fn round_trip(&mut self, messages: &[Message]) {
        send(self.datapath, messages);
        self.expect(messages);
    }

    fn the_first_datagram_waits_for_its_neighbour(&mut self) {
        self.round_trip(&[self.message(1200)]);
    }

    fn every_size_comes_back_intact(&mut self) {
        let messages: Vec<_> = (1..=self.max_len).rev().map(|len| self.message(len)).collect();
        messages.chunks(64).for_each(|burst| self.round_trip(burst));
    }

    fn a_burst_keeps_its_order_and_takes_few_calls(&mut self) {
        let messages: Vec<_> = (0..128).map(|_| self.message(self.max_len)).collect();
        let before = self.datapath.counters();
        self.round_trip(&messages);
        let after = self.datapath.counters();
        assert_eq!(after.tx_datagrams - before.tx_datagrams, 128);
        assert_eq!(after.rx_bytes - before.rx_bytes, 128 * self.max_len as u64);
        match after.tx_calls - before.tx_calls {
            calls if self.has("batch") || self.has("gso") => assert!(calls <= 4, "{calls} calls"),
            calls => assert_eq!(calls, 128),
        }
    }

    fn a_train_is_cut_into_datagrams(&mut self) {
        let (path, ecn, train) = self.message(1100);
        self.datapath.lend().unwrap()[..1100].copy_from_slice(&train);
        self.datapath
            .commit(Transmit { segment_len: 500, ..Transmit::single(path, 1100) })
            .unwrap();
        self.datapath.flush().unwrap();
        self.expect(&train.chunks(500).map(|part| (path, ecn, part.to_vec())).collect::<Vec<_>>());
    }

    fn ecn_marks_cross_the_link(&mut self) {
        let marked =
            [Ecn::Ect0, Ecn::Ect1, Ecn::Ce, Ecn::NotEct].map(|ecn| (self.path, ecn, vec![7; 900]));
        send(self.datapath, &marked);
        let is_on = self.has("ecn");
        self.expect(
            &marked.map(|(path, ecn, data)| (path, if is_on { ecn } else { Ecn::NotEct }, data)),
        );
    }

    fn each_port_answers_from_itself(&mut self) {
        let mut other = self.message(100);
        other.0.local.set_port(self.datapath.listen(0).unwrap());
        other.0.peer.set_port(PORTS[1]);
        self.round_trip(&[other]);
    }

    fn an_unsendable_datagram_costs_only_itself(&mut self) {
        let (mut unroutable, fine) = (self.message(100), self.message(100));
        let elsewhere = if self.path.peer.is_ipv4() { "198.51.100.1" } else { "2001:db8:1::1" };
        unroutable.0.peer.set_ip(elsewhere.parse().unwrap());
        let before = self.datapath.counters().tx_dropped;
        send(self.datapath, &[unroutable, fine.clone()]);
        self.expect(&[fine]);
        assert_eq!(self.datapath.counters().tx_dropped, before + 1);
    }

    fn an_idle_wait_ends_in_time(&mut self) {
        let began = Instant::now();
        assert_eq!(receive(self.datapath), []);
        assert!(began.elapsed() < PATIENCE);
    }
}
