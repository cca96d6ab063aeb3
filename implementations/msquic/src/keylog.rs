//! The key log. MsQuic writes a connection's secrets into a structure that it is lent.

use std::cell::{Cell, UnsafeCell};
use std::fs::File;
use std::io::Write;
use std::rc::Rc;

use anyhow::{Context, Result};
use quicrig_endpoint::Options;

use crate::api::{Handle, call, check};
use crate::sys;

#[derive(Clone)]
pub struct KeyLog(Rc<File>);

/// The secrets of one connection.
pub struct Secrets {
    log: KeyLog,
    values: Box<UnsafeCell<sys::QUIC_TLS_SECRETS>>,
    is_written: Cell<bool>,
}

impl KeyLog {
    pub fn create(options: &Options) -> Result<Option<Self>> {
        let Some(path) = &options.keylog_file else { return Ok(None) };
        let file = File::create(path).with_context(|| path.display().to_string())?;
        Ok(Some(Self(Rc::new(file))))
    }

    /// # Safety
    /// The connection must be live, and must be closed before the result is dropped.
    pub unsafe fn watch(&self, connection: Handle) -> Result<Secrets> {
        let values = Box::<UnsafeCell<sys::QUIC_TLS_SECRETS>>::default();
        let (parameter, len) = (sys::QUIC_PARAM_CONN_TLS_SECRETS, size_of_val(&*values) as u32);
        // SAFETY: this is the parameter's type, and the caller keeps it for long enough.
        let status = unsafe { call!(SetParam(connection, parameter, len, values.get().cast())) };
        check(status, "ask for the secrets")?;
        Ok(Secrets { log: self.clone(), values, is_written: false.into() })
    }
}

impl Secrets {
    /// Writes those that exist, once. All do when the handshake is complete.
    pub fn write(&self) {
        // SAFETY: MsQuic writes to the structure on this thread, and so not during this call.
        let values = unsafe { &*self.values.get() };
        if !self.is_written.replace(true)
            && let Err(error) = (&*self.log.0).write_all(lines(values).as_bytes())
        {
            eprintln!("cannot write the key log: {error}");
        }
    }
}

fn lines(values: &sys::QUIC_TLS_SECRETS) -> String {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let line = |is_set: u8, label: &str, secret: &[u8]| {
        let (random, secret) = (&values.ClientRandom, &secret[..values.SecretLength.into()]);
        (is_set != 0).then(|| format!("{label} {} {}\n", hex(random), hex(secret)))
    };
    let set = &values.IsSet;
    [
        line(
            set.ClientEarlyTrafficSecret(),
            "CLIENT_EARLY_TRAFFIC_SECRET",
            &values.ClientEarlyTrafficSecret,
        ),
        line(
            set.ClientHandshakeTrafficSecret(),
            "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
            &values.ClientHandshakeTrafficSecret,
        ),
        line(
            set.ServerHandshakeTrafficSecret(),
            "SERVER_HANDSHAKE_TRAFFIC_SECRET",
            &values.ServerHandshakeTrafficSecret,
        ),
        line(set.ClientTrafficSecret0(), "CLIENT_TRAFFIC_SECRET_0", &values.ClientTrafficSecret0),
        line(set.ServerTrafficSecret0(), "SERVER_TRAFFIC_SECRET_0", &values.ServerTrafficSecret0),
    ]
    .into_iter()
    .flatten()
    .collect()
}
