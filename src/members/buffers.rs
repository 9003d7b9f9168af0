//! One thread's space to take a tile, or one row, through members of either precision.

use crate::data::{Matrix, Tile};
use crate::encoding::{CODED, Encoder, reach};
use crate::kernel::{Architecture, InputLayer, Pass, Workspace};
use crate::simd::{Isa, Line, Real, vectorised};

/// Where the rows to predict are.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Encoded(Matrix<'a>),
    /// With its number of columns. Rows must be consecutive.
    Table(&'a Encoder<'a>, usize),
}

impl Source<'_> {
    pub fn columns(&self) -> usize {
        let (Self::Encoded(Matrix { columns, .. }) | Self::Table(_, columns)) = *self;
        columns
    }

    pub fn load<T: Real>(
        &self,
        isa: Isa,
        tile: &Tile,
        lines: &mut [Line<T>],
        staging: &mut Vec<T>,
    ) {
        match self {
            Self::Encoded(matrix) => matrix.load(isa, tile, lines, staging),
            Self::Table(encoder, _) => encoder.fill_lines(isa, tile, lines, staging),
        }
    }
}

/// A tile's encoded columns in one precision, and a pass that reads them.
pub struct TileBuffers<'a, T: Real> {
    columns: Vec<Line<T>>,
    /// Whether the columns are those of the present tile.
    is_loaded: bool,
    staging: Vec<T>,
    pass: Option<Pass<'a, T>>,
}

impl<T: Real> Default for TileBuffers<'_, T> {
    fn default() -> Self {
        Self {
            columns: Vec::new(),
            is_loaded: false,
            staging: Vec::new(),
            pass: None,
        }
    }
}

/// The present tile. It is read at most once in each precision, however many members ask.
pub struct TileSpace<'a> {
    pub isa: Isa,
    source: Source<'a>,
    tile: Tile,
    single: TileBuffers<'a, f32>,
    double: TileBuffers<'a, f64>,
}

impl<'a> TileSpace<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self {
            isa: Isa::current(),
            source,
            tile: Tile::EMPTY,
            single: TileBuffers::default(),
            double: TileBuffers::default(),
        }
    }

    pub fn move_to(&mut self, tile: &Tile) {
        self.tile.clone_from(tile);
        self.single.is_loaded = false;
        self.double.is_loaded = false;
    }

    pub fn rows(&self) -> usize {
        self.tile.rows
    }

    /// A line for each encoded column.
    pub fn columns<T: Buffered>(&mut self) -> &[Line<T>] {
        &self.loaded().columns
    }

    /// A pass through this network that has its inputs, and is ready to go forward.
    pub fn pass<T: Buffered>(
        &mut self,
        layer: InputLayer,
        architecture: &'a Architecture,
    ) -> &mut Pass<'a, T> {
        let isa = self.isa;
        let rows = self.rows();
        let TileBuffers { columns, pass, .. } = self.loaded::<T>();
        let pass = pass.get_or_insert_with(|| Pass::new(isa, architecture));
        pass.switch_to(architecture);
        pass.load_columns(columns, layer, rows);
        pass
    }

    fn loaded<T: Buffered>(&mut self) -> &mut TileBuffers<'a, T> {
        let buffers = T::for_tiles(&mut self.single, &mut self.double);
        if !std::mem::replace(&mut buffers.is_loaded, true) {
            buffers.columns.resize(self.source.columns(), Line::ONES);
            self.source.load(
                self.isa,
                &self.tile,
                &mut buffers.columns,
                &mut buffers.staging,
            );
        }
        buffers
    }
}

/// One row's encoded cells in one precision, and room for its inputs and layers.
pub struct RowBuffers<T: Real> {
    /// Empty until a member asks for the present row.
    pub encoded: Vec<T>,
    pub inputs: Vec<Line<T>>,
    pub layers: Vec<Line<T>>,
    /// For a radial basis: its distances and its functions, in the first lane.
    pub radial: Workspace,
    pub functions: Vec<Line<f64>>,
}

impl<T: Real> Default for RowBuffers<T> {
    fn default() -> Self {
        Self {
            encoded: Vec::new(),
            inputs: Vec::new(),
            layers: Vec::new(),
            radial: Workspace::default(),
            functions: Vec::new(),
        }
    }
}

/// The present row. Kept from row to row, it saves all allocation.
#[derive(Default)]
pub struct RowSpace {
    encoded: Vec<f64>,
    single: RowBuffers<f32>,
    double: RowBuffers<f64>,
}

impl RowSpace {
    /// The cells of the next row, for the caller to fill: a standardised value or a level's code.
    #[inline]
    pub fn next_row(&mut self, columns: usize) -> &mut [f64] {
        self.single.encoded.clear();
        self.double.encoded.clear();
        self.encoded.resize(columns, 0.0);
        &mut self.encoded
    }

    #[inline]
    pub fn buffers<T: Buffered>(&mut self) -> &mut RowBuffers<T> {
        let buffers = T::for_rows(&mut self.single, &mut self.double);
        if buffers.encoded.is_empty() {
            let narrow = |&z: &f64| {
                T::of(if z == CODED {
                    z
                } else {
                    z.clamp(-reach::<T>(), reach::<T>())
                })
            };
            buffers.encoded.extend(self.encoded.iter().map(narrow));
        }
        buffers
    }
}

/// A float type, which picks its own of a pair of buffers.
pub trait Buffered: Real {
    fn for_tiles<'b, 'a>(
        single: &'b mut TileBuffers<'a, f32>,
        double: &'b mut TileBuffers<'a, f64>,
    ) -> &'b mut TileBuffers<'a, Self>;

    fn for_rows<'b>(
        single: &'b mut RowBuffers<f32>,
        double: &'b mut RowBuffers<f64>,
    ) -> &'b mut RowBuffers<Self>;
}

impl Buffered for f32 {
    fn for_tiles<'b, 'a>(
        single: &'b mut TileBuffers<'a, f32>,
        _: &'b mut TileBuffers<'a, f64>,
    ) -> &'b mut TileBuffers<'a, Self> {
        single
    }

    fn for_rows<'b>(
        single: &'b mut RowBuffers<f32>,
        _: &'b mut RowBuffers<f64>,
    ) -> &'b mut RowBuffers<Self> {
        single
    }
}

impl Buffered for f64 {
    fn for_tiles<'b, 'a>(
        _: &'b mut TileBuffers<'a, f32>,
        double: &'b mut TileBuffers<'a, f64>,
    ) -> &'b mut TileBuffers<'a, Self> {
        double
    }

    fn for_rows<'b>(
        _: &'b mut RowBuffers<f32>,
        double: &'b mut RowBuffers<f64>,
    ) -> &'b mut RowBuffers<Self> {
        double
    }
}

/// sums ← sums + factor·lines
pub fn add_lines<T: Real>(sums: &mut [Line<f64>], factor: f64, lines: &[Line<T>]) {
    vectorised! {
        for (sum, line) in sums.iter_mut().zip(lines) {
            sum.0.iter_mut().zip(&line.0).for_each(|(sum, value)| *sum += factor * value.widen());
        }
    }
}
