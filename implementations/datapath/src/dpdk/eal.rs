//! Starts DPDK's environment, once per process.

use std::ffi::{CStr, CString, c_char, c_int};
use std::io;

use super::memif::Memif;
use super::shim;
use crate::DpdkConfig;

/// Returns whether hugepages are in use.
pub(super) fn start(
    config: &DpdkConfig,
    buffer_len: usize,
    memif: Option<&Memif>,
) -> io::Result<bool> {
    let memory_mib = memory_mib(config.mbufs, buffer_len);
    let hugepages = config.hugepages.resolve("hugepages", || match free_hugepages_mib() {
        // The driver takes every buffer to lie in DPDK's first list of pages. With hugepages there
        // is a list for each size and node.
        _ if memif.is_some_and(|memif| memif.is_zero_copy) => {
            Err(io::Error::other("a zero-copy memif cannot share them"))
        }
        free if free >= memory_mib => Ok(()),
        free => Err(io::Error::other(format!("{memory_mib} MiB are needed, {free} are free"))),
    })?;
    // SAFETY: the call has no arguments and no preconditions.
    let cpu = unsafe { libc::sched_getcpu() };
    let device = memif.map_or(config.device.clone(), |it| it.device_for_driver(&config.device));
    // DPDK keeps pointers into its arguments, so they are never freed.
    let arguments = arguments(&device, cpu, hugepages, memory_mib)
        .into_iter()
        .map(|argument| Ok(CString::new(argument)?.into_raw()))
        .collect::<io::Result<Vec<_>>>()?
        .leak();
    let mut errno = 0;
    // SAFETY: the count and pointer describe writable C strings that live for ever.
    let failed = unsafe {
        shim::quicrig_dpdk_init(arguments.len() as c_int, arguments.as_mut_ptr(), &mut errno)
    };
    check(failed, errno, &config.device)?;
    Ok(hugepages)
}

/// Turns the shim's way of reporting a failure into an error.
pub(super) fn check(failed_step: *const c_char, errno: c_int, device: &str) -> io::Result<()> {
    if failed_step.is_null() {
        return Ok(());
    }
    let (step, cause) = (text(failed_step), io::Error::from_raw_os_error(errno));
    let message = format!("DPDK could not {step} ({device}): {cause}");
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

pub(super) fn text(from_shim: *const c_char) -> String {
    // SAFETY: every string that the shim hands out is static and ends in a NUL.
    unsafe { CStr::from_ptr(from_shim) }.to_string_lossy().into_owned()
}

fn memory_mib(mbufs: u32, buffer_len: usize) -> usize {
    // Without hugepages an mbuf may not cross a page, so it takes whole pages.
    let mbuf_bytes = (buffer_len + 1500).next_multiple_of(4096);
    (mbufs as usize * mbuf_bytes).div_ceil(2 << 20) * 2 + 32
}

fn free_hugepages_mib() -> usize {
    let free = |page_mib: usize| {
        let file =
            format!("/sys/kernel/mm/hugepages/hugepages-{}kB/free_hugepages", page_mib << 10);
        let pages = std::fs::read_to_string(file).ok().and_then(|text| text.trim().parse().ok());
        page_mib * pages.unwrap_or(0)
    };
    free(2).max(free(1024))
}

fn arguments(device: &str, cpu: c_int, hugepages: bool, memory_mib: usize) -> Vec<String> {
    let mut arguments = vec!["quicrig".to_owned(), format!("--lcores=0@{cpu}")];
    let mut add = |more: &[&str]| arguments.extend(more.iter().map(|&word| word.to_owned()));
    add(&["--no-telemetry", "--log-level=notice"]);
    // One file per segment list, which a memif can share and a device can map.
    add(&["--single-file-segments"]);
    if hugepages {
        add(&["--in-memory"]);
    } else {
        add(&["--no-huge", "--no-shconf", "-m", &memory_mib.to_string()]);
    }
    if device.starts_with("net_") {
        add(&["--no-pci", "--vdev", device]);
    } else {
        add(&["--allow", device]);
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_device_is_taken() {
        let card = arguments("0000:01:10.0", 3, true, 96).join(" ");
        assert!(card.contains("--allow 0000:01:10.0") && card.contains("--in-memory"));
        let memif = arguments("net_memif,role=server", 3, false, 96).join(" ");
        assert!(memif.contains("--no-pci --vdev net_memif") && memif.contains("--no-huge"));
    }
}
