//! A kernel that computes many values for each work-item, and what each value should be.
//!
//! Work-item `%i` finds its row in `%a`, `%b` and `%c`. `%rows` is the memory that they came from.

use crate::number::Scalar;
use crate::{Arg, Device, Launch, Shape, assemble};

pub enum Expected {
    /// The specification leaves it open.
    Anything,
    Bits(u64),
    /// A float, and by how many units in the last place it may miss. Any NaN is as good as another.
    Near(f64, u64),
}

macro_rules! expected_bits {
    ($($ty:ty),+) => {$(
        impl From<$ty> for Expected {
            fn from(bits: $ty) -> Self {
                Self::Bits(bits as u64)
            }
        }
    )+};
}
expected_bits!(bool, u32, i32, u64, usize, i128);

impl From<f64> for Expected {
    fn from(value: f64) -> Self {
        Self::Near(value, 0)
    }
}

impl<T: Into<Expected>> From<Option<T>> for Expected {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Anything, T::into)
    }
}

struct Column {
    code: String,
    ty: Scalar,
    expected: Vec<Expected>,
    /// Whether the result depends on the operands' values as floats, and not only on their bits.
    reads_floats: bool,
}

pub struct Sheet {
    pub ty: Scalar,
    pub rows: Vec<[u64; 3]>,
    pub launch: Launch,
    /// Text that goes before the kernel, after its two parameters, and at its start.
    pub declarations: String,
    pub params: String,
    pub variables: String,
    body: String,
    columns: Vec<Column>,
}

impl Sheet {
    /// Over the type's awkward and random values.
    pub fn of(ty: Scalar) -> Self {
        let rows = ty.samples();
        Self::new(ty, Shape::line(rows.len() / 60, 60), rows)
    }

    /// Over random `u32`s, one row for each work-item of the shape.
    pub fn shaped(shape: Shape) -> Self {
        let (mut random, items) = (
            fastrand::Rng::with_seed(7),
            shape.global_size().iter().product(),
        );
        Self::new(
            Scalar::Int(32),
            shape,
            (0..items)
                .map(|_| [(); 3].map(|()| random.u32(..).into()))
                .collect(),
        )
    }

    pub fn new(ty: Scalar, shape: Shape, rows: Vec<[u64; 3]>) -> Self {
        let launch = Launch {
            modules: Vec::new(),
            spec_constants: Vec::new(),
            shape,
        };
        let [declarations, params, variables, body] = Default::default();
        Self {
            ty,
            rows,
            launch,
            declarations,
            params,
            variables,
            body,
            columns: Vec::new(),
        }
    }

    /// Appends statements. In these and in a column, `$` is the sheet's type.
    pub fn code(&mut self, code: &str) {
        self.body += &format!("{}\n", code.replace('$', &self.ty.to_string()));
    }

    /// Appends an instruction whose result, a scalar, should be what `expected` says of each work-item.
    pub fn by_item<E: Into<Expected>>(&mut self, code: &str, expected: impl Fn(usize) -> E) {
        let code = code.replace('$', &self.ty.to_string());
        let (ty, value) = match code.split_whitespace().nth(1).expect("a result type") {
            "bool" => (Scalar::Int(8), format!("(Select u8 ({code}) 1:u8 0:u8)")),
            name => (Scalar::named(name), format!("({code})")),
        };
        let slot = format!(
            "(PtrAccessChain global*u64 %results (IMul u64 %items {}:u64))",
            self.columns.len()
        );
        self.code(&format!("Store (Bitcast global*{ty} {slot}) {value}"));
        let expected = (0..self.rows.len())
            .map(|item| expected(item).into())
            .collect();
        self.columns.push(Column {
            code,
            ty,
            expected,
            reads_floats: false,
        });
    }

    pub fn bits<E: Into<Expected>>(&mut self, code: &str, expected: impl Fn([u64; 3]) -> E) {
        let rows = self.rows.clone();
        self.by_item(code, |item| expected(rows[item]));
    }

    pub fn integers<E: Into<Expected>>(
        &mut self,
        code: &str,
        signed: bool,
        expected: impl Fn([i128; 3]) -> E,
    ) {
        let ty = self.ty;
        self.bits(code, |row| {
            expected(row.map(|bits| ty.integer(bits, signed)))
        });
    }

    pub fn floats<E: Into<Expected>>(&mut self, code: &str, expected: impl Fn([f64; 3]) -> E) {
        let ty = self.ty;
        self.bits(code, |row| expected(row.map(|bits| ty.decode(bits))));
        self.columns.last_mut().expect("a column").reads_floats = true;
    }

    pub fn check(self, device: &dyn Device) {
        self.check_with(device, Vec::new());
    }

    /// `extra` holds the arguments for [`Self::params`].
    pub fn check_with(mut self, device: &dyn Device, extra: Vec<Arg>) {
        let Self {
            ty,
            declarations,
            params,
            variables,
            body,
            ..
        } = &self;
        let items = self.rows.len();
        let load = |at| {
            format!(
                "Load {ty} (Bitcast global*{ty} (PtrAccessChain global*u64 %rows (IAdd u64 (IMul u64 %i 3:u64) {at}:u64)))"
            )
        };
        let text = format!(
            r#"EntryPoint 6 %main "main"
            {declarations}
            Define %main void %rows=global*u64 %out=global*u64 {params}
            %start: {variables}
            %i = CopyObject u64 @GlobalLinearId; %items = CopyObject u64 {items}:u64
            %results = PtrAccessChain global*u64 %out %i
            %a = {}; %b = {}; %c = {}
            {body}
            Return; FunctionEnd"#,
            load(0),
            load(1),
            load(2)
        );
        self.launch.modules.insert(0, assemble(&text));

        let (mut rows, mut out) = (
            self.rows.concat(),
            vec![0; items * self.columns.len().max(1)],
        );
        let mut args = Vec::from_iter(extra);
        args.splice(..0, [Arg::Buffer(&mut rows), Arg::Buffer(&mut out)]);
        device.run(&self.launch, &mut args);

        self.excuse_flushing(device);
        let results = self.columns.iter().zip(out.chunks(items));
        let faults: Vec<_> = results
            .filter_map(|(column, found)| self.first_fault(column, found))
            .collect();
        assert!(
            faults.is_empty(),
            "over {:?}:\n{}",
            self.launch.shape,
            faults.join("\n")
        );
    }

    /// Leaves open each result that a device changes by flushing denormals.
    fn excuse_flushing(&mut self, device: &dyn Device) {
        let flushes = |ty| matches!(ty, Scalar::Float(bits) if !device.keeps_denormals(bits));
        let flushed = |ty: Scalar, bits| flushes(ty) && ty.is_denormal(ty.decode(bits));
        for column in &mut self.columns {
            for (expected, row) in column.expected.iter_mut().zip(&self.rows) {
                let operand = row.iter().any(|&bits| flushed(self.ty, bits));
                let excused = match *expected {
                    Expected::Near(value, _) => {
                        // A conversion may round a number that is too small to zero, or to a denormal.
                        let first =
                            matches!(self.ty, Scalar::Float(_)).then(|| self.ty.decode(row[0]));
                        let mut numbers = first.into_iter().chain([value]);
                        operand || flushes(column.ty) && numbers.any(|x| column.ty.is_denormal(x))
                    }
                    _ => operand && column.reads_floats,
                };
                if excused {
                    *expected = Expected::Anything;
                }
            }
        }
    }

    fn first_fault(&self, column: &Column, found: &[u64]) -> Option<String> {
        let Column {
            code, ty, expected, ..
        } = column;
        let show = |ty: Scalar, bits: u64| match ty {
            Scalar::Int(_) => format!("{bits:#x}"),
            Scalar::Float(_) => format!("{:e}", ty.decode(bits)),
        };
        found
            .iter()
            .zip(expected)
            .enumerate()
            .find_map(|(item, (&found, expected))| {
                let (wanted, right) = match *expected {
                    Expected::Anything => return None,
                    Expected::Bits(bits) => (bits & ty.mask(), found == bits & ty.mask()),
                    Expected::Near(value, _) if value.is_nan() => {
                        (ty.encode(value), ty.decode(found).is_nan())
                    }
                    Expected::Near(value, ulps) => {
                        let wanted = ty.encode(value);
                        (
                            wanted,
                            !ty.decode(found).is_nan() && found.abs_diff(wanted) <= ulps,
                        )
                    }
                };
                (!right).then(|| {
                    let row = self.rows[item].map(|bits| show(self.ty, bits)).join(", ");
                    format!(
                        "{code}: item {item} with ({row}) gave {}, not {}",
                        show(*ty, found),
                        show(*ty, wanted)
                    )
                })
            })
    }
}
