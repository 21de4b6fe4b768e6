use ur_api::Result;

/// Ways for tests to reach what their driver would never show them. Without the `testing`
/// feature nothing can set one. With it, `FERRULE_VULKAN_TESTING` lists them, as in
/// `discrete,host-window,allocations=64`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Switches {
    /// Runs the validation layer, and aborts at its first message.
    pub validate: bool,
    /// Poses as a discrete GPU with a transfer queue.
    pub discrete: bool,
    /// Hides staging memory behind a cache that only flushing and invalidating pass.
    pub incoherent: bool,
    pub refuse_imports: bool,
    /// Fails to import a range that a file backs, as RADV does.
    pub anonymous_imports: bool,
    /// Hides `VK_EXT_external_memory_host` and `VK_EXT_map_memory_placed`.
    pub no_host_import: bool,
    /// Hides only the first of those, so that host and shared USM need the second.
    pub placed_maps: bool,
    /// Puts host and shared USM in the host window, whatever else the driver allows.
    pub host_window: bool,
    /// Hides `VK_EXT_calibrated_timestamps`.
    pub uncalibrated: bool,
    /// Hides `bufferDeviceAddress`, which is required.
    pub no_addresses: bool,
    /// Hides `shaderFloat64`.
    pub no_doubles: bool,
    /// Hides the extensions that shaders can do without: float atomics, explicit layout of local
    /// memory and maximal reconvergence.
    pub plain: bool,
    /// Opens a device that can only build pipelines. It has no name in a list of switches.
    pub no_queues: bool,
    /// Lists each physical device twice.
    pub twice: bool,
    /// Gives device memory addresses that the host cannot reserve, the same on every device.
    pub high_addresses: bool,
    /// Clamps `maxMemoryAllocationCount`.
    pub allocations: Option<u32>,
    /// Clamps `maxMemoryAllocationSize`, and with it the length at which commands are cut.
    pub allocation_mib: Option<u32>,
    /// Loses the device after this many submissions.
    pub lose_after: Option<u32>,
    /// Is lost without saying so: submissions and waits succeed, and nothing runs.
    pub drop_work: bool,
    /// Fails this many waits for want of memory.
    pub starve_waits: Option<u32>,
}

impl Switches {
    pub fn of_process() -> Result<Self> {
        #[cfg(feature = "testing")]
        if let Ok(list) = std::env::var("FERRULE_VULKAN_TESTING") {
            return list.parse();
        }
        Ok(Self::default())
    }
}
