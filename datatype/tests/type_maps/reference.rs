//! Type maps written out entry by entry, as the standard defines them.

use weft_datatype::{Axis, Distribution, Order, Predefined, Recipe, Unit};

#[derive(Debug, Clone, Default)]
pub struct TypeMap {
    pub entries: Vec<(Predefined, i64)>,
    lb_markers: Vec<i64>,
    ub_markers: Vec<i64>,
}

fn alignment(scalar: Predefined) -> i64 {
    if scalar == Predefined::CFloatComplex { 4 } else { scalar.size() as i64 }
}

impl TypeMap {
    pub fn of(recipe: &Recipe) -> Self {
        let olds: Vec<_> = recipe.datatypes().iter().map(|old| Self::of(old.recipe())).collect();
        let bytes =
            |distance: i64, unit| if unit == &Unit::Bytes { distance } else { distance * olds[0].extent() };
        let mut map = Self::default();
        match recipe {
            Recipe::Named(Predefined::ShortInt) => {
                map.entries = vec![(Predefined::Short, 0), (Predefined::Int, 4)]
            }
            Recipe::Named(Predefined::DoubleInt) => {
                map.entries = vec![(Predefined::Double, 0), (Predefined::Int, 8)]
            }
            Recipe::Named(scalar) => map.entries = vec![(*scalar, 0)],
            Recipe::Dup(_) => map.add(&olds[0], 0, 1),
            Recipe::Contiguous { count, .. } => map.add(&olds[0], 0, *count),
            Recipe::Vector { count, length, stride, unit, .. } => {
                (0..*count).for_each(|i| map.add(&olds[0], bytes(i * stride, unit), *length));
            }
            Recipe::Indexed { lengths, displacements, unit, .. } => {
                displacements
                    .iter()
                    .zip(lengths)
                    .for_each(|(&at, &length)| map.add(&olds[0], bytes(at, unit), length));
            }
            Recipe::IndexedBlock { length, displacements, unit, .. } => {
                displacements.iter().for_each(|&at| map.add(&olds[0], bytes(at, unit), *length));
            }
            Recipe::Struct { lengths, displacements, .. } => {
                (0..olds.len()).for_each(|i| map.add(&olds[i], displacements[i], lengths[i]));
            }
            Recipe::Subarray { slices, order, .. } => {
                let sizes: Vec<_> = slices.iter().map(|slice| slice.size).collect();
                map.select(&olds[0], &sizes, *order, |d, i| {
                    (0..slices[d].subsize).contains(&(i - slices[d].start))
                });
            }
            Recipe::Darray { rank, axes, order, .. } => {
                let sizes: Vec<_> = axes.iter().map(|axis| axis.size).collect();
                let coordinate = |d: usize| {
                    rank / axes[d + 1..].iter().map(|axis| axis.processes).product::<i32>()
                        % axes[d].processes
                };
                map.select(&olds[0], &sizes, *order, |d, i| owner(&axes[d], i) == coordinate(d).into());
            }
            Recipe::Resized { lb, extent, .. } => {
                map.add(&olds[0], 0, 1);
                map.resize(*lb, *extent);
            }
            other => panic!("{other:?} is not generated"),
        }
        map
    }

    /// Appends `count` consecutive copies of `old`.
    pub fn add(&mut self, old: &Self, displacement: i64, count: i64) {
        let extent = old.extent();
        for at in (0..count).map(|i| displacement + i * extent) {
            self.entries.extend(old.entries.iter().map(|&(scalar, place)| (scalar, place + at)));
            self.lb_markers.extend(old.lb_markers.iter().map(|place| place + at));
            self.ub_markers.extend(old.ub_markers.iter().map(|place| place + at));
        }
    }

    fn resize(&mut self, lb: i64, extent: i64) {
        (self.lb_markers, self.ub_markers) = (vec![lb], vec![lb + extent]);
    }

    /// Takes the cells of an array whose index in every dimension is `wanted`.
    fn select(&mut self, old: &Self, sizes: &[i64], order: Order, wanted: impl Fn(usize, i64) -> bool) {
        let (cells, extent) = (sizes.iter().product(), old.extent());
        for cell in 0..cells {
            let index = |d: usize| {
                let faster = if order == Order::C { &sizes[d + 1..] } else { &sizes[..d] };
                cell / faster.iter().product::<i64>() % sizes[d]
            };
            if (0..sizes.len()).all(|d| wanted(d, index(d))) {
                self.add(old, cell * extent, 1);
            }
        }
        self.resize(0, cells * extent);
    }

    pub fn size(&self) -> usize {
        self.entries.iter().map(|(scalar, _)| scalar.size()).sum()
    }

    pub fn true_lb(&self) -> i64 {
        self.entries.iter().map(|&(_, at)| at).min().unwrap_or(0)
    }

    pub fn true_ub(&self) -> i64 {
        self.entries.iter().map(|&(scalar, at)| at + scalar.size() as i64).max().unwrap_or(0)
    }

    pub fn lb(&self) -> i64 {
        self.lb_markers.iter().copied().min().unwrap_or_else(|| self.true_lb())
    }

    pub fn extent(&self) -> i64 {
        if let Some(ub) = self.ub_markers.iter().max() {
            return ub - self.lb();
        }
        let alignment = self.entries.iter().map(|&(scalar, _)| alignment(scalar)).max().unwrap_or(1);
        let unpadded = self.true_ub() - self.true_lb();
        unpadded + (-unpadded).rem_euclid(alignment)
    }

    /// The displacement of each byte of data, in the order of packing.
    pub fn places(&self) -> impl Iterator<Item = i64> {
        self.entries.iter().flat_map(|&(scalar, at)| at..at + scalar.size() as i64)
    }
}

fn owner(axis: &Axis, index: i64) -> i64 {
    let processes = i64::from(axis.processes);
    match (axis.distribution, axis.block) {
        (Distribution::None, _) => 0,
        (Distribution::Block, None) => index / ((axis.size + processes - 1) / processes),
        (_, block) => index / i64::from(block.unwrap_or(1)) % processes,
    }
}
