//! Plugins in their worker processes, called through the catalog.

mod calls;
#[cfg(target_os = "linux")]
mod confinement;
mod faults;
mod loading;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod resources;
mod scene;
mod secrets;
