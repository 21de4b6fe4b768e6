//! The CPU adapter as a shared library.

ferrule_adapter::export_tables!(ferrule_cpu::tables);
