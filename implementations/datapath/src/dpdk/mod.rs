//! The DPDK backend: one port with one queue each way.

mod eal;
mod memif;
mod shim;

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use self::memif::Memif;
use self::shim::Frame;
use crate::raw::frame::Checksums;
use crate::raw::{self, FramePort, Mac, Offload, PAYLOAD_OFFSET};
use crate::{Backend, Config, Counters, DpdkConfig, Effective, Idle, Pause, cache};

const LINK_TIMEOUT: Duration = Duration::from_secs(20);
const IDLE_SLEEP: Duration = Duration::from_micros(250);
/// How many other buffers are handled while the cache lines of one are on their way. A card or a
/// memif's peer has had them last.
const LOOKAHEAD: usize = 2;

pub(crate) struct Port {
    inner: shim::Port,
    config: DpdkConfig,
    hugepages: bool,
    buffer_len: usize,
    memif: Option<Memif>,
    is_linked: bool,
    received: Vec<Frame>,
    /// Allocated and not yet committed. The last one is what `lend` hands out.
    spare: Vec<Frame>,
    /// Committed, and not yet taken by the driver.
    queued: Vec<Frame>,
    counters: Counters,
}

/// A started port with one queue each way, for a library that calls DPDK by itself.
#[repr(C)]
pub struct ReadyPort {
    /// An `rte_mempool`.
    pub pool: *mut std::ffi::c_void,
    pub id: u16,
    pub mac: Mac,
    pub has_hugepages: bool,
}

/// Returns when the link is up. The port stays open until the process ends.
pub fn ready_port(config: &Config) -> io::Result<ReadyPort> {
    let Backend::Dpdk(dpdk) = &config.backend else {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "QUICRIG_DATAPATH is not dpdk"));
    };
    let port = Box::leak(Box::new(Port::open(dpdk, config)?));
    wait_until(config, Duration::MAX, || port.has_link())?;
    let shim::Port { pool, id, mac, .. } = port.inner;
    Ok(ReadyPort { pool, id, mac, has_hugepages: port.hugepages })
}

impl Port {
    pub(crate) fn open(config: &DpdkConfig, common: &Config) -> io::Result<Self> {
        let buffer_len = PAYLOAD_OFFSET + common.mtu;
        let memif = Memif::from_device(&config.device);
        let hugepages = eal::start(config, buffer_len, memif.as_ref())?;
        // A memif's peer may come much later, so neither end gives up on it.
        if let Some(caller) = memif.as_ref().filter(|memif| !memif.listens) {
            wait_until(common, Duration::MAX, || caller.is_invited())?;
        }
        let request = shim::PortRequest {
            mbufs: config.mbufs,
            mbuf_cache: config.mbuf_cache,
            descriptors: config.descriptors,
            mtu: common.mtu as u16,
            buffer_len: buffer_len as u16,
        };
        let (mut inner, mut errno) = (shim::Port::default(), 0);
        // SAFETY: DPDK's environment has been started.
        let failed = unsafe { shim::quicrig_dpdk_open(&request, &mut inner, &mut errno) };
        eal::check(failed, errno, &config.device)?;
        let mut port = Self {
            memif,
            inner,
            config: config.clone(),
            hugepages,
            buffer_len,
            is_linked: false,
            received: Vec::with_capacity(config.burst.into()),
            spare: Vec::with_capacity(config.burst.into()),
            queued: Vec::new(),
            counters: Counters::default(),
        };
        if let Some(pause) = config.pause {
            // SAFETY: the port is open.
            unsafe { shim::quicrig_dpdk_set_pause(&port.inner, pause as u8) };
        }
        let patience = common.link_timeout.unwrap_or(LINK_TIMEOUT);
        if let Some(listener) = port.memif.as_ref().filter(|memif| memif.listens) {
            listener.invite_peer()?;
        } else if !wait_until(common, patience, || port.has_link())? {
            let message = format!("DPDK saw no link on {} in {patience:?}", config.device);
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        Ok(port)
    }

    /// Nothing if it was left to the driver, or the driver cannot tell.
    fn pause(&self) -> Option<Pause> {
        self.config.pause?;
        // SAFETY: the port is open.
        let mode = usize::try_from(unsafe { shim::quicrig_dpdk_pause(&self.inner) }).ok()?;
        [Pause::Off, Pause::Receiving, Pause::Sending, Pause::Both].get(mode).copied()
    }

    fn has_link(&mut self) -> bool {
        // SAFETY: the port is open, and `is_linked` lets the thread be held only once.
        self.is_linked = self.is_linked
            || unsafe {
                shim::quicrig_dpdk_link_is_up(&self.inner)
                    && (self.memif.is_none() || shim::quicrig_dpdk_hold_interrupt_thread() == 0)
            };
        self.is_linked
    }
}

/// Returns whether the condition came to hold. A signal ends the wait with an error.
fn wait_until(
    config: &Config,
    patience: Duration,
    mut condition: impl FnMut() -> bool,
) -> io::Result<bool> {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() >= patience {
            return Ok(false);
        }
        // SAFETY: the call takes a plain number. Unlike Rust's sleep, it ends at a signal.
        if unsafe { libc::usleep(IDLE_SLEEP.as_micros() as u32) } != 0
            || (config.is_stop_requested)()
        {
            return Err(io::Error::new(
                io::ErrorKind::Interrupted,
                "stopped before the link was up",
            ));
        }
    }
    Ok(true)
}

impl FramePort for Port {
    fn mac(&self) -> Mac {
        self.inner.mac
    }

    fn checksums(&self) -> Checksums {
        match self.inner.offloads_checksums {
            true => Checksums::Hardware,
            // Shared memory damages nothing, and a card would spare the CPU this work too.
            false if self.memif.is_some() => Checksums::Omitted,
            false => Checksums::Software,
        }
    }

    fn receive(&mut self, mut deliver: impl FnMut(&mut [u8], bool)) {
        if !self.has_link() {
            return;
        }
        let frames = self.received.as_mut_ptr();
        // SAFETY: the vector has room for a burst.
        let count = unsafe { shim::quicrig_dpdk_receive(&self.inner, frames, self.config.burst) };
        if count == 0 {
            return;
        }
        self.counters.rx_calls += 1;
        // SAFETY: the shim has filled `count` frames. Each one's data is ours until it is freed,
        // which happens once, after the last borrow has ended.
        unsafe {
            let burst = std::slice::from_raw_parts(frames, count.into());
            let bytes =
                |frame: &Frame| std::slice::from_raw_parts_mut(frame.data, frame.len.into());
            burst.iter().for_each(|frame| cache::touch(bytes(frame)));
            burst.iter().take(LOOKAHEAD).for_each(|first| cache::fetch(bytes(first)));
            for (index, frame) in burst.iter().enumerate() {
                if let Some(later) = burst.get(index + LOOKAHEAD) {
                    cache::fetch(bytes(later));
                }
                deliver(bytes(frame), frame.checksums != 0);
            }
            shim::quicrig_dpdk_free(frames, count);
        }
    }

    fn lend(&mut self) -> Option<&mut [u8]> {
        // A packet that waited for the link would count that wait as a round trip.
        if self.spare.is_empty() && !self.has_link() {
            return None;
        }
        let burst = self.config.burst;
        if self.spare.is_empty() && self.queued.len() < self.config.tx_ring {
            // SAFETY: the vector has room for a burst, all of which is filled on success.
            unsafe {
                if shim::quicrig_dpdk_allocate(&self.inner, self.spare.as_mut_ptr(), burst) {
                    self.spare.set_len(burst.into());
                }
            }
        }
        let frame = self.spare.last()?;
        // SAFETY: a spare buffer is ours alone, and was sized to hold `buffer_len` bytes.
        Some(unsafe { std::slice::from_raw_parts_mut(frame.data, self.buffer_len) })
    }

    fn commit(&mut self, range: Range<usize>, offload: Offload) -> bool {
        assert!(range.start <= range.end && range.end <= self.buffer_len);
        let lent = self.spare.pop().expect("a buffer is lent before it is committed");
        let data = lent.data.wrapping_add(range.start);
        if let Some(later) = self.spare.iter().rev().nth(LOOKAHEAD) {
            cache::claim(later.data, range.end);
        }
        self.queued.push(Frame { data, len: range.len() as u16, checksums: offload as u8, ..lent });
        self.queued.len().is_multiple_of(self.config.burst.into())
    }

    fn flush(&mut self, mut departed: impl FnMut(usize)) {
        let mut sent = 0;
        for burst in self.queued.chunks(self.config.burst.into()) {
            // SAFETY: the frames are ours; those that the driver takes are forgotten below.
            let taken =
                unsafe { shim::quicrig_dpdk_send(&self.inner, burst.as_ptr(), burst.len() as u16) };
            self.counters.tx_calls += u64::from(taken > 0);
            sent += usize::from(taken);
            departed(taken.into());
            if usize::from(taken) < burst.len() {
                break;
            }
        }
        self.queued.drain(..sent);
    }

    fn wait(&mut self, timeout: Duration) {
        if self.config.idle == Idle::Sleep || !self.is_linked {
            std::thread::sleep(timeout.min(IDLE_SLEEP));
        } else if !timeout.is_zero() {
            raw::relax();
        }
    }

    fn effective(&self) -> Effective {
        let descriptors = self.inner.rx_descriptors.min(self.inner.tx_descriptors);
        let mut effective = Effective::from([
            ("datapath", "dpdk".to_owned()),
            ("driver", eal::text(self.inner.driver)),
            ("dpdk_version", eal::text(self.inner.version)),
            ("hugepages", crate::on_or_off(self.hugepages)),
            ("idle", self.config.idle.word().to_owned()),
            ("dpdk_burst", self.config.burst.to_string()),
            ("dpdk_mbufs", self.config.mbufs.to_string()),
            ("dpdk_mbuf_cache", self.config.mbuf_cache.to_string()),
            ("dpdk_descriptors", descriptors.to_string()),
            ("dpdk_tx_ring", self.config.tx_ring.to_string()),
        ]);
        if let Some(memif) = &self.memif {
            effective.insert("zerocopy", crate::on_or_off(memif.is_zero_copy));
        }
        effective.extend(self.pause().map(|pause| ("pause", pause.word().to_owned())));
        effective
    }

    fn caveat(&self) -> Option<String> {
        let (kernels, own) = (self.config.pause?.word(), self.pause()?.word());
        (kernels != own).then(|| {
            format!("flow control is `{own}` under DPDK, and `{kernels}` under the kernel's driver")
        })
    }

    fn counters(&self) -> Counters {
        let mut counters = self.counters;
        // SAFETY: the port is open.
        unsafe {
            shim::quicrig_dpdk_drops(
                &self.inner,
                &mut counters.rx_dropped,
                &mut counters.tx_dropped,
            )
        };
        counters
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        // SAFETY: the port is open, and nothing uses it afterwards.
        unsafe { shim::quicrig_dpdk_close(&self.inner) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_that_came_before_the_wait_ends_it() {
        let config = Config::from_variables(&[("ROLE", "server")].into_iter().collect()).unwrap();
        assert!(!wait_until(&config, IDLE_SLEEP, || false).unwrap());
        let stopping = Config { is_stop_requested: || true, ..config };
        let waited = wait_until(&stopping, LINK_TIMEOUT, || false);
        assert_eq!(waited.unwrap_err().kind(), io::ErrorKind::Interrupted);
    }
}
