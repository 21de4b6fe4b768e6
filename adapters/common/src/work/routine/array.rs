//! An array of a routine, checked against the memory that its argument names.

use std::ops::Range;
use std::ptr::NonNull;

use core_mem::region::{self, Span};
use ur_api::backend::MemoryKind;
use ur_api::routines::{ElementType, Layout};
use ur_api::{Result, bail, ensure, error};

use crate::memory::PhysicalDevice;
use crate::object::context::Context;
use crate::schedule::{Step, Submission};
use crate::work::{Argument, BufferArgument, Operand};

/// What a description asks of an array.
#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    pub element_size: usize,
    /// The matrices, their rows and their columns.
    pub sizes: [u64; 3],
    pub layout: Layout,
    /// In bytes, of its first element.
    pub alignment: usize,
    pub is_written: bool,
    pub is_optional: bool,
    /// Whether it may be the very same elements as another array.
    pub may_be_in_place: bool,
}

pub struct Array {
    /// From its lowest element to its highest.
    pub operand: Operand,
    pub shape: Shape,
    /// The bytes from its lowest element to its first.
    first: usize,
}

impl Shape {
    pub fn new(name: &'static str, ty: ElementType, sizes: [u64; 3], layout: Layout) -> Self {
        Self {
            name,
            element_size: ty.size(),
            sizes,
            layout,
            alignment: ty.size(),
            is_written: false,
            is_optional: false,
            may_be_in_place: false,
        }
    }

    pub fn written(self, is_written: bool) -> Self {
        Self { is_written, ..self }
    }

    pub fn is_column_major(&self) -> bool {
        let ([_, rows, columns], layout) = (self.sizes, self.layout);
        let leads = u64::try_from(layout.column_stride).is_ok_and(|stride| stride >= rows);
        self.sizes.contains(&0) || (rows == 1 || layout.row_stride == 1) && (columns == 1 || leads)
    }

    /// The stride of each axis, and how many steps it takes.
    fn axes(&self) -> [(i64, u64); 3] {
        let ([batch, rows, columns], layout) = (self.sizes.map(|size| size - 1), self.layout);
        [
            (layout.batch_stride, batch),
            (layout.row_stride, rows),
            (layout.column_stride, columns),
        ]
    }

    /// The bytes that hold all its elements, unless some lie outside any memory.
    fn hull(&self) -> Option<Range<usize>> {
        let (mut lowest, mut highest) = (self.layout.offset, self.layout.offset);
        for (stride, steps) in self.axes() {
            let reach = stride.checked_mul(steps.try_into().ok()?)?;
            let end = if reach < 0 { &mut lowest } else { &mut highest };
            *end = end.checked_add(reach)?;
        }
        let bytes = |elements| (usize::try_from(elements).ok()?).checked_mul(self.element_size);
        Some(bytes(lowest)?..bytes(highest.checked_add(1)?)?)
    }

    /// Whether each axis steps over all that the finer ones cover. It has a hull.
    fn has_distinct_elements(&self) -> bool {
        let mut axes = (self.axes()).map(|(stride, steps)| (stride.unsigned_abs(), steps));
        axes.sort_unstable();
        let mut covered = 0;
        axes.into_iter().all(|(stride, steps)| {
            let is_clear = steps == 0 || stride > covered;
            covered += stride * steps;
            is_clear
        })
    }
}

impl Array {
    /// None for an array that is empty or left out.
    pub fn new(
        context: &Context,
        physical: &PhysicalDevice,
        shape: Shape,
        argument: &Argument,
    ) -> Result<Option<Self>> {
        let Shape { name, layout, .. } = shape;
        let is_null = argument.bytes() == Some(&[0; size_of::<usize>()]);
        if shape.sizes.contains(&0) || shape.is_optional && is_null {
            return Ok(None);
        }
        let outside = || error!(INVALID_SIZE, "{name} reaches outside its array: {layout:?}");
        let hull = shape.hull().ok_or_else(outside)?;
        let operand = operand(context, name, argument, &hull, shape.is_written)?;
        if let Operand::Pointer(located, _) = &operand {
            let kind = located.as_seen_by(physical).map(|region| region.start.kind);
            ensure!(
                kind.is_some_and(|kind| kind != MemoryKind::Pageable || physical.is_the_host()),
                INVALID_VALUE,
                "{name} is in memory that the device cannot reach"
            );
        }
        let first = layout.offset as usize * shape.element_size - hull.start;
        ensure!(
            (operand.span().start + first).is_multiple_of(shape.alignment),
            UNSUPPORTED_ALIGNMENT,
            "{name} must start at a multiple of {} bytes",
            shape.alignment
        );
        if shape.is_written {
            operand.check_writable()?;
            ensure!(
                shape.has_distinct_elements(),
                OVERLAPPING_REGIONS,
                "{name} is written, and overlaps itself: {layout:?}"
            );
        }
        Ok(Some(Self {
            operand,
            shape,
            first,
        }))
    }

    /// For an array that comes after `earlier` among the arguments.
    pub fn check_apart_from(&self, earlier: &Self) -> Result<()> {
        let spans = self.operand.beside(&earlier.operand);
        let (Some((own, other)), true) = (spans, self.shape.is_written || earlier.shape.is_written)
        else {
            return Ok(());
        };
        let reaches = |array: &Self| (array.shape.axes()).map(|(by, steps)| by * steps as i64);
        let is_in_place =
            self.shape.may_be_in_place && own == other && reaches(self) == reaches(earlier);
        ensure!(
            is_in_place || !region::overlap(&own, &other),
            OVERLAPPING_REGIONS,
            "{} and {} overlap",
            earlier.shape.name,
            self.shape.name
        );
        Ok(())
    }

    /// The device address of its first element, with its bytes current there.
    pub fn address(&self, physical: &PhysicalDevice, submission: &Submission<'_>) -> Step<usize> {
        let located = self.operand.read(physical, submission)?;
        Ok(located.region.start.address + self.first)
    }
}

fn operand(
    context: &Context,
    name: &str,
    argument: &Argument,
    hull: &Range<usize>,
    is_written: bool,
) -> Result<Operand> {
    let part = Span::line(hull.start, hull.len());
    if let Argument::Buffer(BufferArgument {
        storage,
        span,
        writes,
    }) = argument
    {
        region::check_within(&part, span.bytes(), "a buffer")?;
        ensure!(
            *writes || !is_written,
            INVALID_OPERATION,
            "{name} is written, but its buffer is given as read-only"
        );
        let part = part.at(span.start + part.start);
        return Ok(Operand::Buffer(storage.clone(), part));
    }
    let Some(Ok(bytes)) = argument.bytes().map(<[u8; size_of::<usize>()]>::try_from) else {
        bail!(
            INVALID_KERNEL_ARGUMENT_SIZE,
            "{name} is neither a pointer nor a buffer"
        )
    };
    let pointer = NonNull::new(usize::from_ne_bytes(bytes) as *mut u8);
    let pointer = pointer.ok_or_else(|| error!(INVALID_NULL_POINTER, "{name} is null"))?;
    Operand::at(context, pointer, part)
}
