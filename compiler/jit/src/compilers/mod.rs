//! The three compilers. Each is found by its file alone, so that a cached build never loads one.

mod cc;
mod hiprtc;
pub mod locate;
mod nvrtc;
mod rtc;

pub use cc::Cc;
pub use hiprtc::HipRtc;
pub use nvrtc::Nvrtc;
