//! Code objects whose kernels are functions of the test, since the stand-in runs no AMD code.
//!
//! The file has the ELF headers and the metadata note of a real one. In place of machine code it
//! has the address of its [`CodeObject`], so it is good only in the process that built it.

use serde::{Serialize, Serializer};

use crate::{Code, Group};

/// Where the ELF header has `e_entry`, and after `e_phoff` and `e_shoff`, `e_flags`.
const ADDRESS_AT: usize = 0x18;
const MARK_AT: usize = 0x30;
const MARK: &[u8; 4] = b"test";
const HEADER: usize = 64;

pub struct CodeObject {
    /// Such as `gfx90a`.
    pub processor: String,
    pub kernels: Vec<Kernel>,
    /// The name and the first value of each variable.
    pub globals: Vec<(&'static str, Vec<u8>)>,
}

pub struct Kernel {
    pub name: &'static str,
    /// The size of each.
    pub parameters: Vec<usize>,
    pub largest_group: u32,
    pub required_group: Option<[u32; 3]>,
    pub local_memory: usize,
    /// Runs one whole work-group.
    pub body: fn(&Group) -> Result<(), Code>,
}

impl Kernel {
    pub fn new(
        name: &'static str,
        parameters: &[usize],
        body: fn(&Group) -> Result<(), Code>,
    ) -> Self {
        Self {
            name,
            parameters: parameters.to_vec(),
            largest_group: 1024,
            required_group: None,
            local_memory: 0,
            body,
        }
    }

    fn metadata(&self) -> Packed<'_> {
        let number = |number: usize| Packed::Number(number as u64);
        let parameter = |size, kind| {
            Packed::Map(vec![
                (".size", number(size)),
                (".value_kind", Packed::Text(kind)),
            ])
        };
        let given = self
            .parameters
            .iter()
            .map(|&size| parameter(size, "by_value"));
        let hidden = parameter(8, "hidden_global_offset_x");
        let mut entries = vec![
            (".name", Packed::Text(self.name)),
            (".args", Packed::List(given.chain([hidden]).collect())),
            (
                ".max_flat_workgroup_size",
                Packed::Number(self.largest_group.into()),
            ),
            (".group_segment_fixed_size", number(self.local_memory)),
            (".private_segment_fixed_size", number(0)),
            (".vgpr_count", number(8)),
        ];
        if let Some(size) = self.required_group {
            let size = size.map(|size| Packed::Number(size.into()));
            entries.push((".reqd_workgroup_size", Packed::List(size.into())));
        }
        Packed::Map(entries)
    }
}

/// A MessagePack value.
#[derive(Serialize)]
#[serde(untagged)]
enum Packed<'a> {
    Number(u64),
    Text(&'a str),
    List(Vec<Packed<'a>>),
    #[serde(serialize_with = "as_map")]
    Map(Vec<(&'a str, Packed<'a>)>),
}

fn as_map<S: Serializer>(entries: &[(&str, Packed)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(entries.iter().map(|(key, value)| (key, value)))
}

impl CodeObject {
    /// Features after a colon in `target` are dropped.
    pub fn new(target: &str, kernels: Vec<Kernel>) -> Self {
        let processor = target.split(':').next().unwrap_or_default().to_owned();
        let globals = Vec::new();
        Self {
            processor,
            kernels,
            globals,
        }
    }

    /// The file. The description that it points to is never freed.
    pub fn build(self) -> Vec<u8> {
        let note = self.note();
        let address = Box::into_raw(Box::new(self)) as u64;
        let (note_size, sections) = (note.len() as u64, (HEADER + note.len()) as u64);
        let header = [
            &b"\x7fELF\x02\x01\x01\x40\x03\0\0\0\0\0\0\0"[..],
            // A shared object, for an AMD GPU, of ELF version 1.
            &[3, 0, 224, 0, 1, 0, 0, 0],
            &[address, 0, sections].map(u64::to_le_bytes).concat(),
            MARK,
            // The size of this header, no segments, two sections and no section names.
            &[64, 56, 0, 64, 2, 0].map(u16::to_le_bytes).concat(),
        ];
        let note_section = [7 << 32, 0, 0, HEADER as u64, note_size, 0, 4, 0].map(u64::to_le_bytes);
        [header.concat(), note, vec![0; 64], note_section.concat()].concat()
    }

    fn note(&self) -> Vec<u8> {
        let target = format!("amdgcn-amd-amdhsa--{}", self.processor);
        let kernels = self.kernels.iter().map(Kernel::metadata).collect();
        let metadata = Packed::Map(vec![
            ("amdhsa.target", Packed::Text(&target)),
            ("amdhsa.kernels", Packed::List(kernels)),
        ]);
        let packed = rmp_serde::to_vec(&metadata).expect("a vector has room");
        let sizes = [7, packed.len() as u32, 32].map(u32::to_le_bytes).concat();
        let mut note = [&sizes[..], b"AMDGPU\0\0", &packed].concat();
        note.resize(note.len().next_multiple_of(8), 0);
        note
    }

    /// The description behind a file that [`Self::build`] made.
    ///
    /// # Safety
    /// `image` is a whole ELF file, and if it bears our mark, this process built it.
    pub(crate) unsafe fn behind(image: *const u8) -> Option<&'static Self> {
        // SAFETY: both fields are in the header, and a marked file has a leaked description.
        unsafe {
            let is_ours = image.add(MARK_AT).cast::<[u8; 4]>().read() == *MARK;
            is_ours.then(|| image.add(ADDRESS_AT).cast::<&Self>().read())
        }
    }
}

/// A Clang offload bundle of these targets' code, after the empty entry for the host.
pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let named = |&(target, code)| (format!("hipv4-amdgcn-amd-amdhsa--{target}"), code);
    let host = ("host-x86_64-unknown-linux-gnu-".to_owned(), &[][..]);
    let entries: Vec<_> = [host]
        .into_iter()
        .chain(entries.iter().map(named))
        .collect();

    let mut bundle = [
        &b"__CLANG_OFFLOAD_BUNDLE__"[..],
        &entries.len().to_le_bytes(),
    ]
    .concat();
    let mut offset = bundle.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, code) in &entries {
        bundle.extend(
            [offset, code.len(), id.len()]
                .map(usize::to_le_bytes)
                .concat(),
        );
        bundle.extend(id.as_bytes());
        offset += code.len();
    }
    bundle.extend(entries.iter().flat_map(|(_, code)| *code));
    bundle
}
