//! The backend over kernel sockets.

mod control;
mod loans;
mod receiver;
mod sender;
mod socket;
mod trains;

use std::io;
use std::net::{IpAddr, Ipv6Addr, UdpSocket};
use std::time::Duration;

use self::receiver::Receiver;
use self::sender::Sender;
use self::socket::Socket;
use crate::{Config, Counters, Datagram, Datapath, Effective, Switch, Transmit, UdpConfig};

pub(crate) struct Udp {
    config: UdpConfig,
    ecn: Switch,
    sockets: Vec<Socket>,
    features: socket::Features,
    sender: Sender,
    receiver: Receiver,
    counters: Counters,
}

impl Udp {
    pub(crate) fn open(udp: &UdpConfig, config: &Config) -> io::Result<Self> {
        // Every socket gets the same options, so one trial tells what all of them will have.
        let features = Socket::bind(0, udp, config.ecn)?.1;
        let batch = udp.batch != Switch::Off;
        Ok(Self {
            config: udp.clone(),
            ecn: config.ecn,
            sockets: Vec::new(),
            sender: Sender::new(&features, udp.gso == Switch::On, batch),
            receiver: Receiver::new(features.gro, batch, config.mtu),
            features,
            counters: Counters::default(),
        })
    }
}

/// The address from which the kernel's routes reach `peer`.
pub fn kernel_source_for(peer: IpAddr) -> io::Result<IpAddr> {
    // Connecting a UDP socket sends nothing; it only asks the routing table.
    let socket = UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?;
    socket.connect((socket::mapped(peer), 443))?;
    Ok(socket.local_addr()?.ip().to_canonical())
}

impl Datapath for Udp {
    fn listen(&mut self, port: u16) -> io::Result<u16> {
        let (socket, _) = Socket::bind(port, &self.config, self.ecn)?;
        let port = socket.port;
        self.sockets.push(socket);
        Ok(port)
    }

    fn source_for(&self, peer: IpAddr) -> io::Result<IpAddr> {
        kernel_source_for(peer)
    }

    fn receive(&mut self, deliver: &mut dyn FnMut(Datagram<'_>)) -> io::Result<usize> {
        let before = self.counters.rx_datagrams;
        for socket in &self.sockets {
            self.receiver.receive(socket, &mut self.counters, deliver)?;
        }
        Ok((self.counters.rx_datagrams - before) as usize)
    }

    fn lend(&mut self) -> Option<&mut [u8]> {
        self.sender.lend()
    }

    fn commit(&mut self, transmit: Transmit) -> io::Result<()> {
        self.sender.commit(transmit);
        if self.sender.is_full() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sender.flush(&self.sockets, &mut self.counters)
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        if self.config.busy_polls {
            return Ok(());
        }
        socket::wait_until_readable(&self.sockets, timeout)
    }

    fn effective(&self) -> Effective {
        Effective::from([
            ("datapath", "udp".to_owned()),
            ("gso", crate::on_or_off(self.sender.segments())),
            ("gro", crate::on_or_off(self.features.gro)),
            ("batch", crate::on_or_off(self.config.batch != Switch::Off)),
            ("ecn", crate::on_or_off(self.features.ecn)),
            ("msg_zerocopy", crate::on_or_off(self.features.msg_zerocopy)),
            ("txtime", crate::on_or_off(self.features.txtime)),
            ("busy_poll", crate::on_or_off(self.config.busy_polls)),
            ("rcvbuf", self.features.receive_buffer_bytes.to_string()),
            ("sndbuf", self.features.send_buffer_bytes.to_string()),
        ])
    }

    fn counters(&self) -> Counters {
        let overflowed: u64 = self.sockets.iter().map(Socket::dropped).sum();
        Counters { rx_dropped: self.counters.rx_dropped + overflowed, ..self.counters }
    }

    fn sent_bytes(&self) -> u64 {
        self.counters.tx_bytes
    }

    fn caveat(&self) -> Option<String> {
        let loans = self.sender.loans().filter(|loans| loans.copied > 0)?;
        let percent = (100 * loans.copied).div_ceil(loans.completed);
        Some(format!("the kernel copied {percent}% of the MSG_ZEROCOPY sends after all"))
    }
}
