//! `ferrule features`: a Markdown table of what each device says it can do.

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use ur_api::ur::DeviceInfo as Info;

use crate::ur::Loader;

/// A device has a feature if its answer to the query is not all zeroes.
const FEATURES: &[(&str, Info)] = &[
    ("Device USM", Info::USM_DEVICE_SUPPORT),
    ("Host USM", Info::USM_HOST_SUPPORT),
    ("Shared USM", Info::USM_SINGLE_SHARED_SUPPORT),
    (
        "Kernels use any host pointer",
        Info::USM_SYSTEM_SHARED_SUPPORT,
    ),
    ("USM pools", Info::USM_POOL_SUPPORT),
    (
        "Queue-ordered allocation",
        Info::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP,
    ),
    (
        "Registering host memory",
        Info::USM_HOST_ALLOC_REGISTER_SUPPORT_EXP,
    ),
    ("Context copy", Info::USM_CONTEXT_MEMCPY_SUPPORT_EXP),
    ("Peer access queries", Info::USM_P2P_SUPPORT_EXP),
    ("Virtual memory", Info::VIRTUAL_MEMORY_SUPPORT),
    ("Images", Info::IMAGE_SUPPORT),
    ("Images in kernels", Info::MAX_READ_IMAGE_ARGS),
    ("Bindless image memory", Info::IMAGE_PITCH_ALIGN_EXP),
    ("Bindless image handles", Info::BINDLESS_IMAGES_SUPPORT_EXP),
    ("Command buffers", Info::COMMAND_BUFFER_SUPPORT_EXP),
    (
        "Command-buffer events",
        Info::COMMAND_BUFFER_EVENT_SUPPORT_EXP,
    ),
    (
        "Command-buffer update",
        Info::COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP,
    ),
    ("Device globals", Info::GLOBAL_VARIABLE_SUPPORT),
    ("Half precision", Info::HALF_FP_CONFIG),
    ("Double precision", Info::DOUBLE_FP_CONFIG),
    ("Host tasks", Info::ENQUEUE_HOST_TASK_SUPPORT_EXP),
    ("Native commands", Info::ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP),
    ("Timestamps", Info::TIMESTAMP_RECORDING_SUPPORT_EXP),
    ("Partitioning", Info::PARTITION_MAX_SUB_DEVICES),
    ("Sharing between processes", Info::IPC_MEMORY_SUPPORT_EXP),
    (
        "Sharing physical memory",
        Info::IPC_PHYSICAL_MEMORY_SUPPORT_EXP,
    ),
    ("Sharing events", Info::IPC_EVENT_SUPPORT_EXP),
    (
        "Exporting memory",
        Info::MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP,
    ),
    ("Importing memory", Info::EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP),
    (
        "Importing semaphores",
        Info::EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP,
    ),
    ("Reusable events", Info::REUSABLE_EVENTS_SUPPORT_EXP),
    (
        "Native graphs in command buffers",
        Info::COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP,
    ),
];

#[derive(Serialize)]
pub struct Report {
    devices: Vec<Column>,
    faults: Vec<String>,
}

#[derive(Serialize)]
struct Column {
    adapter: String,
    device: String,
    features: Vec<&'static str>,
}

pub fn run(loader: &Loader) -> Result<Report> {
    let (devices, faults) = loader.survey()?;
    let devices = devices.iter().map(|device| {
        let has = |query| {
            device
                .bytes(query)
                .is_ok_and(|answer| answer.iter().any(|byte| *byte != 0))
        };
        Column {
            adapter: device.adapter.name.clone(),
            device: device.name.clone(),
            features: FEATURES
                .iter()
                .filter(|(_, query)| has(*query))
                .map(|(name, _)| *name)
                .collect(),
        }
    });
    Ok(Report {
        devices: devices.collect(),
        faults,
    })
}

impl crate::Report for Report {
    fn is_success(&self) -> bool {
        self.faults.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |first: &str, cell: &dyn Fn(&Column) -> &str| {
            let cells: Vec<_> = self.devices.iter().map(cell).collect();
            writeln!(f, "| {first} | {} |", cells.join(" | "))
        };
        row("Feature", &|column| &column.adapter)?;
        row("---", &|_| "---")?;
        row("Device", &|column| &column.device)?;
        for (name, _) in FEATURES {
            row(name, &|column| {
                if column.features.contains(name) {
                    "yes"
                } else {
                    "no"
                }
            })?;
        }
        self.faults
            .iter()
            .try_for_each(|fault| writeln!(f, "\n{fault}"))
    }
}
