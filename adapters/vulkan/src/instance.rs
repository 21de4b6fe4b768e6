use std::ffi::c_void;
use std::sync::Arc;

use ash::ext::debug_utils;
use ash::vk;
use ur_api::{Result, bail, error};

use crate::status::Checked;
use crate::switches::Switches;

/// The Vulkan loader, and our instance of it.
pub struct Instance {
    pub entry: ash::Entry,
    pub raw: ash::Instance,
    pub switches: Switches,
    messenger: Option<vk::DebugUtilsMessengerEXT>,
}

impl Instance {
    pub fn new(switches: Switches) -> Result<Arc<Self>> {
        // SAFETY: the library is the system's Vulkan loader, and outlives all that it hands out.
        let entry = unsafe { ash::Entry::load() }.map_err(|why| {
            error!(
                DEVICE_NOT_FOUND,
                "cannot load the Vulkan loader ({why}); install libvulkan1 or vulkan-loader"
            )
        })?;
        // 1.3 is asked for only so that its limits can be read where a device has them.
        let application = vk::ApplicationInfo::default()
            .engine_name(c"Ferrule")
            .api_version(vk::API_VERSION_1_3);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);

        let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
        let extensions = [debug_utils::NAME, ash::ext::validation_features::NAME];
        let extensions = extensions.map(|name| name.as_ptr());
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut checks = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        if switches.validate {
            info = info
                .enabled_layer_names(&layers)
                .enabled_extension_names(&extensions)
                .push_next(&mut checks);
        }

        // SAFETY: `info` and all that it points at are alive.
        let raw = match unsafe { entry.create_instance(&info, None) } {
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => {
                bail!(
                    DEVICE_NOT_FOUND,
                    "no Vulkan 1.2 driver is installed; install the GPU maker's, or mesa-vulkan-drivers"
                )
            }
            Err(vk::Result::ERROR_LAYER_NOT_PRESENT) if switches.validate => {
                bail!(DEVICE_NOT_FOUND, "the validation layer is not installed")
            }
            result => result.of("vkCreateInstance")?,
        };
        let mut instance = Self {
            entry,
            raw,
            switches,
            messenger: None,
        };
        if switches.validate {
            instance.messenger = Some(instance.abort_on_messages()?);
        }
        Ok(Arc::new(instance))
    }

    fn abort_on_messages(&self) -> Result<vk::DebugUtilsMessengerEXT> {
        use vk::{
            DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Type,
        };

        unsafe extern "system" fn abort(
            _: Severity,
            _: Type,
            data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
            _: *mut c_void,
        ) -> vk::Bool32 {
            // SAFETY: the layer passes a message that lasts for the call.
            let (name, message) = unsafe {
                (
                    (*data).message_id_name_as_c_str(),
                    (*data).message_as_c_str(),
                )
            };
            // The layer knows an exported descriptor by its number, even once another has that.
            if name == Some(c"VUID-VkMemoryAllocateInfo-allocationSize-01742") {
                return vk::FALSE;
            }
            let message = message.unwrap_or_default();
            // Straight to the stream: a test harness would lose what it had captured.
            let _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                &[message.to_bytes(), b"\n"].concat(),
            );
            std::process::abort()
        }

        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(Type::VALIDATION | Type::PERFORMANCE)
            .pfn_user_callback(Some(abort));
        let utils = debug_utils::Instance::new(&self.entry, &self.raw);
        // SAFETY: the extension is enabled.
        unsafe { utils.create_debug_utils_messenger(&info, None) }
            .of("vkCreateDebugUtilsMessengerEXT")
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: every device holds the instance, so none is left.
        unsafe {
            if let Some(messenger) = self.messenger {
                debug_utils::Instance::new(&self.entry, &self.raw)
                    .destroy_debug_utils_messenger(messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}
