use ash::prelude::VkResult;
use ash::vk;
use ur_api::ur::Status;
use ur_api::{Error, Result};

/// Turns a driver's result into ours.
pub trait Checked<T> {
    fn of(self, call: &str) -> Result<T>;
}

impl<T> Checked<T> for VkResult<T> {
    fn of(self, call: &str) -> Result<T> {
        self.map_err(|result| failure(call, result))
    }
}

#[cold]
pub fn failure(call: &str, result: vk::Result) -> Error {
    let status = match result {
        vk::Result::ERROR_OUT_OF_HOST_MEMORY => Status::OUT_OF_HOST_MEMORY,
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => Status::OUT_OF_DEVICE_MEMORY,
        vk::Result::ERROR_TOO_MANY_OBJECTS => Status::OUT_OF_RESOURCES,
        vk::Result::ERROR_DEVICE_LOST => Status::DEVICE_LOST,
        _ => Status::ADAPTER_SPECIFIC,
    };
    let message = format!("{call} failed with VK_{result:?}");
    Error::from_driver(status, result.as_raw(), message)
}
