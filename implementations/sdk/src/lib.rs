//! The endpoint and its datapath as a C library. The headers in include/ describe each call.
//!
//! Pointers arrive as references and boxes, which have the same layout, so C's side of the
//! bargain is that they are valid.

mod datapath;
mod events;
mod failure;
mod options;
mod path;
mod stack;
mod streams;
