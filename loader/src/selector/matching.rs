//! Which of a platform's devices a selector picks. It makes no call to an adapter.

use ur_api::ur::{Backend, DeviceHandle, DeviceType};

use super::grammar::{Filter, Root};

pub const BACKENDS: [(&str, Backend); 6] = [
    ("cuda", Backend::CUDA),
    ("hip", Backend::HIP),
    ("level_zero", Backend::LEVEL_ZERO),
    ("native_cpu", Backend::NATIVE_CPU),
    ("offload", Backend::OFFLOAD),
    ("opencl", Backend::OPENCL),
];

pub struct Platform<'a> {
    pub adapter: &'a str,
    pub backend: Backend,
    /// The backends of all its adapter's platforms.
    pub adapter_backends: Vec<Backend>,
    pub devices: Vec<Device>,
}

pub struct Device {
    pub handle: DeviceHandle,
    pub kind: DeviceType,
    pub number: usize,
}

impl Platform<'_> {
    /// The accepted devices in the order of the filters, less the discarded ones.
    pub fn select(
        &self,
        filters: &[Filter],
        parts_of: impl Fn(DeviceHandle) -> Vec<DeviceHandle>,
    ) -> Vec<DeviceHandle> {
        let matches = |discards| {
            let filters = filters
                .iter()
                .filter(move |filter| filter.discards == discards);
            filters.flat_map(|filter| self.matches(filter, &parts_of))
        };
        let discarded: Vec<_> = matches(true).collect();
        let mut selected = Vec::new();
        for device in matches(false) {
            if !discarded.contains(&device) && !selected.contains(&device) {
                selected.push(device);
            }
        }
        selected
    }

    fn matches(
        &self,
        filter: &Filter,
        parts_of: impl Fn(DeviceHandle) -> Vec<DeviceHandle>,
    ) -> Vec<DeviceHandle> {
        if !self.answers_to(filter) {
            return Vec::new();
        }
        let roots = self.devices.iter().filter(|device| match filter.root {
            Root::Any => true,
            Root::Kind(kind) => device.kind == kind,
            Root::Number(number) => device.number == number,
        });
        let roots = roots.map(|device| device.handle).collect();
        filter.parts.iter().fold(roots, |parents: Vec<_>, wanted| {
            let parts = parents
                .into_iter()
                .flat_map(|parent| parts_of(parent).into_iter().enumerate());
            let parts = parts.filter(|(number, _)| wanted.is_none_or(|wanted| wanted == *number));
            parts.map(|(_, part)| part).collect()
        })
    }

    /// An adapter may show one GPU on a native platform and on an OpenCL one. Then `cuda:0` picks
    /// it once, on the native platform, while `!cuda:0` hides it on both.
    fn answers_to(&self, filter: &Filter) -> bool {
        let Some(name) = filter.name.as_deref() else {
            return true;
        };
        let backend = BACKENDS
            .iter()
            .find(|(own, _)| *own == name)
            .map(|&(_, backend)| backend);
        let names_adapter = name == self.adapter || (name, self.adapter) == ("native_cpu", "cpu");
        let means_a_sibling = backend.is_some_and(|named| self.adapter_backends.contains(&named));
        backend == Some(self.backend) || (names_adapter && (filter.discards || !means_a_sibling))
    }
}
