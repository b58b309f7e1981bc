//! Sparse matrices.

use serde::{Deserialize, Serialize};

use super::Code;
use crate::base::parallel::map_blocks;

/// A sparse matrix in compressed rows.
pub type Matrix<T> = sprs::CsMatI<T, Code, usize>;

/// Less than this is not worth handing to another thread.
const CELLS_PER_TASK: usize = 1 << 10;

/// Builds a [`Matrix`] one row after another.
#[derive(Debug, Serialize, Deserialize)]
pub struct RowBuilder<T> {
    starts: Vec<usize>,
    columns: Vec<Code>,
    values: Vec<T>,
}

impl<T> Default for RowBuilder<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> RowBuilder<T> {
    /// A builder with room for this many cells.
    pub fn with_capacity(cells: usize) -> Self {
        Self {
            starts: vec![0],
            columns: Vec::with_capacity(cells),
            values: Vec::with_capacity(cells),
        }
    }

    /// Adds a row, whose columns must ascend.
    #[inline]
    pub fn push(&mut self, cells: impl IntoIterator<Item = (Code, T)>) {
        // `Extend` for a pair takes the vectors by value. It checks their room once, not for each cell.
        let mut both = (std::mem::take(&mut self.columns), std::mem::take(&mut self.values));
        both.extend(cells);
        (self.columns, self.values) = both;
        self.starts.push(self.columns.len());
    }

    /// Adds a copy of a matrix's row.
    pub fn push_row_of(&mut self, matrix: &Matrix<T>, number: usize)
    where
        T: Copy,
    {
        let (columns, values) = row(matrix, number);
        self.push(columns.iter().copied().zip(values.iter().copied()));
    }

    /// Puts the rows of several builders one after another.
    pub fn concat(parts: Vec<Self>) -> Self {
        let mut all = Self::with_capacity(parts.iter().map(|part| part.columns.len()).sum());
        for part in parts {
            let offset = all.columns.len();
            all.starts.extend(part.starts[1..].iter().map(|start| start + offset));
            all.columns.extend(part.columns);
            all.values.extend(part.values);
        }
        all
    }

    /// The matrix of these rows, `width` columns wide.
    pub fn finish(self, width: usize) -> Matrix<T> {
        Matrix::new((self.starts.len() - 1, width), self.starts, self.columns, self.values)
    }
}

/// The columns and the values of one row.
#[inline]
pub fn row<T>(matrix: &Matrix<T>, row: usize) -> (&[Code], &[T]) {
    let cells = matrix.indptr().outer_inds_sz(row);
    (&matrix.indices()[cells.clone()], &matrix.data()[cells])
}

/// Visits these rows, with their places in the list.
///
/// Rows lie far apart in memory. Touching a few dozen before working on any lets the cache misses
/// overlap, which halves the time of a sparse product.
#[inline]
pub fn for_each_row<T: Copy>(
    matrix: &Matrix<T>,
    rows: &[Code],
    mut visit: impl FnMut(usize, &[Code], &[T]),
) {
    const AHEAD: usize = 32;
    let mut fetched = [(&[][..], &[][..]); AHEAD];
    for (block, rows) in rows.chunks(AHEAD).enumerate() {
        for (slot, &number) in fetched.iter_mut().zip(rows) {
            *slot = row(matrix, number as usize);
        }
        for (columns, values) in &fetched[..rows.len()] {
            std::hint::black_box((
                columns.first().copied(),
                columns.last().copied(),
                values.first().copied(),
            ));
        }
        for (place, (columns, values)) in fetched[..rows.len()].iter().enumerate() {
            visit(block * AHEAD + place, columns, values);
        }
    }
}

/// The same cells, with these values in their order.
pub fn with_values<T, U>(matrix: Matrix<T>, values: Vec<U>) -> Matrix<U> {
    let shape = matrix.shape();
    let (starts, columns, _) = matrix.into_raw_storage();
    Matrix::new(shape, starts, columns, values)
}

/// Swaps rows and columns.
pub fn transposed<T: Copy + Default + Send + Sync>(matrix: &Matrix<T>) -> Matrix<T> {
    transposed_with(matrix, &column_counts(matrix))
}

/// [`transposed`], given the [`column_counts`]. Each core fills the new rows of one range of columns.
pub fn transposed_with<T: Copy + Default + Send + Sync>(
    matrix: &Matrix<T>,
    counts: &[u32],
) -> Matrix<T> {
    let mut starts = vec![0];
    starts.extend(counts.iter().scan(0, |end, &count| {
        *end += count as usize;
        Some(*end)
    }));
    let (mut rows, mut values) = (vec![0; matrix.nnz()], vec![T::default(); matrix.nnz()]);
    let share = matrix.nnz().div_ceil(rayon::current_num_threads()).max(CELLS_PER_TASK);
    rayon::scope(|scope| {
        let (mut unfilled_rows, mut unfilled_values) = (&mut rows[..], &mut values[..]);
        let mut first = 0;
        while first < matrix.cols() {
            let end =
                starts.partition_point(|&start| start < starts[first] + share).min(matrix.cols());
            let cells = starts[end] - starts[first];
            let (rows, values);
            (rows, unfilled_rows) = unfilled_rows.split_at_mut(cells);
            (values, unfilled_values) = unfilled_values.split_at_mut(cells);
            let next = starts[first..end].iter().map(|start| start - starts[first]).collect();
            scope.spawn(move |_| scatter(matrix, first, next, rows, values));
            first = end;
        }
    });
    Matrix::new((matrix.cols(), matrix.rows()), starts, rows, values)
}

/// Copies the cells of the columns from `first` on, each to the `next` free place of its column.
fn scatter<T: Copy>(
    matrix: &Matrix<T>,
    first: usize,
    mut next: Vec<usize>,
    rows: &mut [Code],
    values: &mut [T],
) {
    for number in 0..matrix.rows() {
        let (columns, own) = row(matrix, number);
        let skipped = columns.partition_point(|&column| (column as usize) < first);
        for (&column, &value) in columns[skipped..].iter().zip(&own[skipped..]) {
            let Some(place) = next.get_mut(column as usize - first) else { break };
            (rows[*place], values[*place]) = (number as Code, value);
            *place += 1;
        }
    }
}

/// Builds a matrix on all cores. `push_row` must push exactly one row for the number it is given.
pub fn build_rows<S, T: Send>(
    (height, width): (usize, usize),
    scratch: impl Fn() -> S + Sync,
    push_row: impl Fn(&mut S, usize, &mut RowBuilder<T>) + Sync,
) -> Matrix<T> {
    let parts = map_blocks(height, 128, scratch, |state, rows| {
        let mut builder = RowBuilder::default();
        rows.for_each(|row| push_row(state, row, &mut builder));
        builder
    });
    RowBuilder::concat(parts).finish(width)
}

/// The number of cells in each column.
pub fn column_counts<T>(matrix: &Matrix<T>) -> Vec<u32> {
    let mut counts = vec![0; matrix.cols()];
    matrix.indices().iter().for_each(|&column| counts[column as usize] += 1);
    counts
}
