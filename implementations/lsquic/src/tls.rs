//! The BoringSSL context that LSQUIC makes its sessions from.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io::Write;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use quicrig_endpoint::{Options, Role, TestCase, Workload};

use crate::{handshake, sys};

/// Without a post-quantum share, a ClientHello fits the one datagram that the tests expect.
const CLIENT_GROUPS: &CStr = c"X25519:P-256:P-384";
/// The slot that BoringSSL keeps for the application.
const SHARED_INDEX: c_int = 0;

pub struct Tls {
    pub context: *mut sys::SSL_CTX,
    _shared: Rc<Shared>,
}

/// What BoringSSL's callbacks need.
struct Shared {
    alpn: &'static str,
    has_early_data: bool,
    keylog: Option<File>,
    workload: Workload,
}

impl Tls {
    pub fn new(options: &Options, workload: Workload) -> Result<Self> {
        let create = |path| File::create(path).context("cannot create the key log");
        let keylog = options.keylog_file.as_ref().map(create).transpose()?;
        let (alpn, has_early_data) = (options.alpn(), options.testcase == TestCase::ZeroRtt);
        let shared = Rc::new(Shared { alpn, has_early_data, keylog, workload });
        // SAFETY: the calls have no preconditions.
        let context = unsafe { sys::SSL_CTX_new(sys::TLS_method()) };
        ensure!(!context.is_null(), "BoringSSL could not start");
        // SAFETY: the context is live, and is freed before `shared`.
        unsafe {
            sys::SSL_CTX_set_ex_data(context, SHARED_INDEX, Rc::as_ptr(&shared).cast_mut().cast());
            sys::SSL_CTX_set_min_proto_version(context, sys::TLS1_3_VERSION as u16);
            sys::SSL_CTX_set_early_data_enabled(context, has_early_data.into());
            sys::SSL_CTX_set_keylog_callback(context, Some(log_key));
            sys::SSL_CTX_set_info_callback(context, Some(handshake::on_step));
        }
        let tls = Self { context, _shared: shared };
        match options.role {
            Role::Client => tls.prepare_client()?,
            Role::Server => tls.prepare_server()?,
        }
        Ok(tls)
    }

    /// Sets the name that the certificates of later sessions must bear. LSQUIC only sends it.
    pub fn expect_name(&self, name: &str) -> Result<()> {
        // SAFETY: the context is live and owns its parameters, which copy the name.
        let is_set = unsafe {
            let parameters = sys::SSL_CTX_get0_param(self.context);
            sys::X509_VERIFY_PARAM_set1_host(parameters, name.as_ptr().cast(), name.len()) == 1
        };
        ensure!(is_set, "BoringSSL cannot verify the name {name:?}");
        Ok(())
    }

    fn prepare_client(&self) -> Result<()> {
        let authority = CString::new(Options::AUTHORITY_FILE)?;
        // SAFETY: the context is live, and the string is only read.
        let has_loaded = unsafe {
            sys::SSL_CTX_set_verify(self.context, sys::SSL_VERIFY_PEER as c_int, None);
            sys::SSL_CTX_load_verify_locations(self.context, authority.as_ptr(), null()) == 1
        };
        ensure!(has_loaded, "cannot load {authority:?}");
        // SAFETY: the context is live, and the string is only read.
        let has_groups = unsafe {
            sys::SSL_CTX_set_session_cache_mode(self.context, sys::SSL_SESS_CACHE_CLIENT as c_int);
            sys::SSL_CTX_sess_set_new_cb(self.context, Some(keep_ticket));
            sys::SSL_CTX_set1_curves_list(self.context, CLIENT_GROUPS.as_ptr()) == 1
        };
        ensure!(has_groups, "BoringSSL lacks one of {CLIENT_GROUPS:?}");
        Ok(())
    }

    fn prepare_server(&self) -> Result<()> {
        let (chain, key) =
            (CString::new(Options::CERTIFICATE_FILE)?, CString::new(Options::KEY_FILE)?);
        let pem = sys::SSL_FILETYPE_PEM as c_int;
        // SAFETY: the context is live, and the strings are only read.
        let has_loaded = unsafe {
            sys::SSL_CTX_set_alpn_select_cb(self.context, Some(select_alpn), null_mut());
            sys::SSL_CTX_use_certificate_chain_file(self.context, chain.as_ptr()) == 1
                && sys::SSL_CTX_use_PrivateKey_file(self.context, key.as_ptr(), pem) == 1
        };
        ensure!(has_loaded, "cannot load {chain:?} and {key:?}");
        Ok(())
    }
}

impl Drop for Tls {
    fn drop(&mut self) {
        // SAFETY: the engine, which owns this, has destroyed every session by now.
        unsafe { sys::SSL_CTX_free(self.context) }
    }
}

/// # Safety
/// `ssl` must be a live session of a `Tls`.
unsafe fn shared<'a>(ssl: *const sys::SSL) -> &'a Shared {
    // SAFETY: `Tls::new` filled the slot, with a value that outlives its sessions.
    unsafe { &*sys::SSL_CTX_get_ex_data(sys::SSL_get_SSL_CTX(ssl), SHARED_INDEX).cast() }
}

unsafe extern "C" fn log_key(ssl: *const sys::SSL, line: *const c_char) {
    // SAFETY: BoringSSL passes a live session and a C string.
    let (shared, line) = unsafe { (shared(ssl), CStr::from_ptr(line)) };
    if let Some(mut file) = shared.keylog.as_ref()
        && let Err(error) = file.write_all(&[line.to_bytes(), b"\n"].concat())
    {
        eprintln!("cannot write the key log: {error}");
    }
}

unsafe extern "C" fn keep_ticket(ssl: *mut sys::SSL, session: *mut sys::SSL_SESSION) -> c_int {
    let (mut start, mut len) = (null_mut(), 0);
    // SAFETY: BoringSSL passes live objects. The copy and LSQUIC's `len` bytes are ours to free.
    unsafe {
        let shared = shared(ssl);
        // LSQUIC sends early data whenever the ticket allows it, even if TLS has no keys for that.
        let copy = sys::SSL_SESSION_copy_without_early_data(session);
        let kept = if shared.has_early_data { session } else { copy };
        if !kept.is_null()
            && sys::lsquic_ssl_sess_to_resume_info(ssl, kept, &mut start, &mut len) == 0
        {
            shared.workload.on_ticket(std::slice::from_raw_parts(start, len));
            libc::free(start.cast());
        }
        sys::SSL_SESSION_free(copy);
    }
    // The session stays BoringSSL's.
    0
}

unsafe extern "C" fn select_alpn(
    ssl: *mut sys::SSL,
    chosen: *mut *const u8,
    chosen_len: *mut u8,
    offers: *const u8,
    offers_len: c_uint,
    _argument: *mut c_void,
) -> c_int {
    // SAFETY: BoringSSL passes a live session, and a list that is not empty.
    let (alpn, mut offers) =
        unsafe { (shared(ssl).alpn, std::slice::from_raw_parts(offers, offers_len as usize)) };
    while let Some((&len, rest)) = offers.split_first()
        && let Some((offer, rest)) = rest.split_at_checked(len.into())
    {
        if offer == alpn.as_bytes() {
            // SAFETY: both are places for the answer, and the name is static.
            unsafe { (*chosen, *chosen_len) = (alpn.as_ptr(), len) };
            return sys::SSL_TLSEXT_ERR_OK as c_int;
        }
        offers = rest;
    }
    sys::SSL_TLSEXT_ERR_ALERT_FATAL as c_int
}
