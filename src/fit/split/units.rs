//! Sets of rows that must stay on one side of every split.

/// A disjoint-set forest over the rows of a table. A unit is named by its first row.
pub struct Units(Vec<u32>);

impl Units {
    /// Each row on its own.
    pub fn new(rows: usize) -> Self {
        Self((0..rows as u32).collect())
    }

    pub fn of(&mut self, mut row: u32) -> u32 {
        while self.0[row as usize] != row {
            self.0[row as usize] = self.0[self.0[row as usize] as usize];
            row = self.0[row as usize];
        }
        row
    }

    pub fn join(&mut self, a: u32, b: u32) {
        let a = self.of(a);
        let b = self.of(b);
        self.0[a.max(b) as usize] = a.min(b);
    }

    /// `groups` has a number below the count of rows for each row.
    pub fn join_groups(&mut self, groups: &[u32]) {
        let mut firsts = vec![None; groups.len()];
        for (row, &group) in (0..).zip(groups) {
            self.join(row, *firsts[group as usize].get_or_insert(row));
        }
    }

    /// The first of these rows in each unit that has any, in their order.
    pub fn representatives(&mut self, rows: &[u32]) -> Vec<u32> {
        let mut is_seen = vec![false; self.0.len()];
        let is_first = |&row: &u32| !std::mem::replace(&mut is_seen[self.of(row) as usize], true);
        rows.iter().copied().filter(is_first).collect()
    }

    /// Parts the rows of each unit that has over `most` of these rows.
    pub fn dissolve_above(&mut self, most: usize, rows: &[u32]) {
        let units: Vec<u32> = rows.iter().map(|&row| self.of(row)).collect();
        let mut sizes = vec![0u32; self.0.len()];
        units.iter().for_each(|&unit| sizes[unit as usize] += 1);
        for (&row, unit) in rows.iter().zip(units) {
            self.0[row as usize] = if sizes[unit as usize] as usize > most {
                row
            } else {
                unit
            };
        }
    }

    /// Each row's unit; `None` if every row is alone.
    pub fn labels(mut self) -> Option<Vec<u32>> {
        let labels: Vec<u32> = (0..self.0.len() as u32).map(|row| self.of(row)).collect();
        (0..)
            .zip(&labels)
            .any(|(row, &unit)| row != unit)
            .then_some(labels)
    }
}
