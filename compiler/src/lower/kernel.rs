//! A kernel's signature and execution modes.

use spirv::ExecutionMode;

use super::types::Kind;
use super::{Lowerer, Operand, one};
use crate::error::{bail, ensure};
use crate::ir::{self, Access, Exit, Space, Ty};
use crate::module::Inst;
use crate::program::Symbol;
use crate::{Assumed, Image, Kernel, MemoryUse, Param, ParamKind, Result, cpu, limits};

/// How much of a kernel's name its symbol repeats, for profilers to show.
const SYMBOL_CHARS: usize = 160;

impl Lowerer<'_> {
    /// Lowers the `number`th kernel of the program.
    pub fn kernel(
        mut self,
        number: usize,
        name: &str,
        function: Symbol,
    ) -> Result<(Kernel, ir::Code)> {
        let plain = name
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '_');
        let mut kernel = Kernel {
            name: name.to_owned(),
            symbol: format!("k{number}_{}", plain.take(SYMBOL_CHARS).collect::<String>()),
            params: Vec::new(),
            static_local_bytes: 0,
            private_bytes: 0,
            required_group_size: None,
            max_group_size: None,
            required_sub_group_size: None,
            sub_group_size: self.target.sub_group_size(),
            needs_whole_groups: true,
            has_root_barrier: false,
            scratch: cpu::Scratch::default(),
            memory: MemoryUse::default(),
            assumed: Assumed::default(),
        };
        self.b.function.may_contract = true;
        self.kernel.outlined = (self.shared.calls).outlined(self.program, function, self.budget)?;
        // The entry block is filled last, when it is known which local variables are used.
        let body = self.b.new_block();
        self.b.block = body;
        self.nested(function.module, |this| {
            let module = this.module();
            for inst in module.execution_modes(function.id) {
                this.execution_mode(&mut kernel, inst)
                    .map_err(|error| error.within(inst))?;
            }
            this.kernel.sub_group_size = kernel.sub_group_size;

            let (mut args, mut bytes, limit) = (Vec::new(), 0, limits::ARGUMENT_BYTES);
            for inst in module.parameters(function.id)? {
                let lowered = this.parameter(args.len() as u32, inst);
                let (param, arg) = lowered.map_err(|error| error.within(inst))?;
                bytes += param.size.max(1);
                ensure!(
                    bytes <= limit,
                    TooLarge,
                    "{inst}: the arguments take over {limit} bytes"
                );
                kernel.params.push(param);
                args.push(arg);
            }
            this.inline(function, args)
        })?;
        self.b.end(Exit::Return);
        let subroutines = self.subroutines()?;
        self.b.block = 0;
        self.initialise_locals();
        self.b.jump(body);
        kernel.static_local_bytes = self.kernel.local_bytes;
        kernel.has_root_barrier = self.kernel.has_root_barrier;
        let main = self.b.function;
        Ok((kernel, ir::Code { main, subroutines }))
    }

    fn execution_mode(&mut self, kernel: &mut Kernel, inst: Inst) -> Result<()> {
        use ExecutionMode::*;
        self.budget.spend(4)?;
        let size = || inst.words().map(|[_, _, x, y, z]| [x, y, z]);
        match ExecutionMode::from_u32(inst.word(1)?) {
            Some(ContractionOff) => self.b.function.may_contract = false,
            Some(LocalSize) => kernel.required_group_size = Some(size()?),
            Some(MaxWorkgroupSizeINTEL) => kernel.max_group_size = Some(size()?),
            Some(LocalSizeId) => {
                let [x, y, z] = size()?.map(|id| self.literal(id));
                kernel.required_group_size = Some([x?, y?, z?].map(|size| size as u32));
            }
            Some(SubgroupSize) => {
                let size = inst.word(2)?;
                let offered: Vec<_> = self.target.sub_group_sizes().collect();
                ensure!(
                    offered.contains(&size),
                    Unsupported,
                    "it requires sub-groups of {size}, and the device has {offered:?}"
                );
                (kernel.required_sub_group_size, kernel.sub_group_size) = (Some(size), size);
            }
            Some(
                mode @ (Initializer | Finalizer | DenormFlushToZero | RoundingModeRTZ
                | RoundingModeRTPINTEL | RoundingModeRTNINTEL),
            ) => {
                bail!(Unsupported, "{mode:?} is not supported")
            }
            _ => {}
        }
        Ok(())
    }

    fn parameter(&mut self, index: u32, inst: Inst) -> Result<(Param, Operand)> {
        let [ty, id] = inst.words()?;
        let ty = self.ty(ty)?;
        let bytes = self.b.push(ir::Op::Argument(index), Ty::Ptr, &[]);
        // The kernel has these as the address of the argument's bytes.
        let by_address = match ty.kind {
            Kind::Image(_) => Some((ParamKind::Image, Image::BYTES as u64, ty.align)),
            _ if self.module().is_by_value(id) => {
                let value = self.pointee(&ty)?;
                // A type's size is a multiple of its alignment in every dialect.
                let align = 1 << (self.alignment(id, &value)? | value.size).trailing_zeros();
                Some((ParamKind::Value, value.size, align))
            }
            _ => None,
        };
        if let Some((kind, size, align)) = by_address {
            let parts = one(bytes);
            return Ok((Param { kind, size, align }, Operand { ty, parts }));
        }
        let kind = match ty.kind {
            Kind::Pointer(Some(Space::Local), _) => ParamKind::Local,
            Kind::Pointer(Some(Space::Private), _) | Kind::Void => {
                bail!(Malformed, "a kernel cannot take this type")
            }
            Kind::Pointer(..) => ParamKind::Pointer,
            Kind::Sampler => ParamKind::Sampler,
            _ => ParamKind::Value,
        };
        let access = Access::aligned(ty.align);
        let parts = if kind == ParamKind::Local {
            let start = self.b.push(ir::Op::DynamicLocal, Ty::Ptr, &[]);
            let offset = self.b.load(Ty::U64, bytes, access);
            one(self.b.offset(start, offset))
        } else {
            self.load_value(&ty, bytes, access)?
        };
        Ok((
            Param {
                kind,
                size: ty.size,
                align: ty.align,
            },
            self.typed(ty, parts)?,
        ))
    }
}
