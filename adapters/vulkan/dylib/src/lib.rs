//! The Vulkan adapter as a shared library.

ferrule_adapter::export_tables!(ferrule_vulkan::tables);
