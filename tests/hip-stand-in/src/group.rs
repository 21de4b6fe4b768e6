//! What a kernel sees.

use crate::Code;

/// One work-group of a launch. It runs as a whole, so its body needs no barriers.
pub struct Group<'a> {
    pub id: [u32; 3],
    pub size: [u32; 3],
    /// How many groups the launch has.
    pub count: [u32; 3],
    /// The bytes that the launch asked for, beyond the kernel's own.
    pub local_memory: usize,
    pub(crate) arguments: &'a [Vec<u8>],
    pub(crate) globals: &'a [(&'static str, usize, usize)],
    /// Finds so many bytes at a device address. It leads back into the loaded copy of this crate.
    pub(crate) locate: &'a dyn Fn(usize, usize) -> Option<*mut u8>,
}

impl Group<'_> {
    /// The global id of each of its work-items.
    pub fn items(&self) -> impl Iterator<Item = [u32; 3]> {
        let along =
            |axis: usize| self.id[axis] * self.size[axis]..(self.id[axis] + 1) * self.size[axis];
        along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
    }

    pub fn argument(&self, index: usize) -> &[u8] {
        &self.arguments[index]
    }

    /// An argument of up to 8 bytes, such as an address.
    pub fn number(&self, index: usize) -> usize {
        let bytes = self.argument(index).iter().rev();
        bytes.fold(0, |number, &byte| number << 8 | usize::from(byte))
    }

    /// The address of one of the module's variables.
    pub fn global(&self, name: &str) -> usize {
        let found = self.globals.iter().find(|global| global.0 == name);
        found.expect("the module has the variable").1
    }

    /// Memory that the device cannot reach is a fault, for the body to pass on.
    pub fn load<const N: usize>(&self, address: usize) -> Result<[u8; N], Code> {
        let from = (self.locate)(address, N).ok_or(Code::ILLEGAL_ADDRESS)?;
        // SAFETY: that many bytes there are in a live allocation.
        Ok(unsafe { from.cast::<[u8; N]>().read() })
    }

    pub fn store(&self, address: usize, bytes: &[u8]) -> Result<(), Code> {
        let to = (self.locate)(address, bytes.len()).ok_or(Code::ILLEGAL_ADDRESS)?;
        // SAFETY: as above.
        unsafe { to.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}
