//! Random nested datatypes, small enough to write out.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use weft_datatype::{Axis, Datatype, Distribution, Order, Predefined, Recipe, Slice, Unit, Width};

use crate::reference::TypeMap;

const MOST_BYTES: usize = 3000;
const MOST_EXTENT: usize = 20_000;

/// Prints as its whole tree of recipes, so that a failure can be understood.
#[derive(Clone)]
pub struct Sample(pub Arc<Datatype>);

impl Sample {
    pub fn map(&self, count: usize) -> TypeMap {
        let mut map = TypeMap::default();
        map.add(&TypeMap::of(self.0.recipe()), 0, count as i64);
        map
    }
}

impl std::fmt::Debug for Sample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let recipe = self.0.recipe();
        let olds: Vec<_> = recipe.datatypes().into_iter().cloned().map(Sample).collect();
        write!(f, "{recipe:?} of {olds:?}")
    }
}

fn slice() -> impl Strategy<Value = Slice> {
    (0..3i64, 0..5i64, 0..3i64).prop_map(|(start, subsize, after)| Slice {
        size: start + subsize + after,
        subsize,
        start,
    })
}

fn axis() -> impl Strategy<Value = Axis> {
    let distributions = select(&[Distribution::None, Distribution::Block, Distribution::Cyclic]);
    (1..12i32, distributions, any::<bool>(), 0..3i32, 1..4i32).prop_map(
        |(size, distribution, given, more, processes)| {
            let least =
                if distribution == Distribution::Block { (size + processes - 1) / processes } else { 1 };
            Axis { size: size.into(), distribution, block: given.then_some(least + more), processes }
        },
    )
}

fn recipe(inner: BoxedStrategy<Sample>) -> impl Strategy<Value = Recipe> {
    let old = || inner.clone().prop_map(|sample| sample.0);
    let unit = || select(&[Unit::Extents, Unit::Bytes]);
    let order = || select(&[Order::C, Order::Fortran]);
    let count = || prop_oneof![4 => 1..4i64, 1 => 0..40i64];
    // Near displacements make blocks touch and overlap.
    let place = || prop_oneof![-4..8i64, -60..120i64];
    prop_oneof![
        1 => old().prop_map(Recipe::Dup),
        2 => (count(), old()).prop_map(|(count, old)| Recipe::Contiguous { count, old }),
        4 => (count(), count(), place(), unit(), old())
            .prop_map(|(count, length, stride, unit, old)| Recipe::Vector { count, length, stride, unit, old }),
        3 => (vec((0..4i64, place()), 0..12), unit(), old()).prop_map(|(blocks, unit, old)| {
            let (lengths, displacements) = blocks.into_iter().unzip();
            Recipe::Indexed { lengths, displacements, unit, old }
        }),
        3 => (count(), vec(place(), 0..20), unit(), old())
            .prop_map(|(length, displacements, unit, old)| Recipe::IndexedBlock { length, displacements, unit, old }),
        4 => vec((0..3i64, place(), old()), 0..5).prop_map(|fields| {
            let (lengths, displacements, types) = fields.into_iter().collect();
            Recipe::Struct { lengths, displacements, types }
        }),
        2 => (vec(slice(), 1..4), order(), old()).prop_map(|(slices, order, old)| Recipe::Subarray { slices, order, old }),
        2 => (vec(axis(), 1..4), 0..27i32, order(), old()).prop_map(|(axes, rank, order, old)| {
            let size = axes.iter().map(|axis| axis.processes).product();
            Recipe::Darray { size, rank: rank % size, axes, order, old }
        }),
        3 => (place(), place(), old()).prop_map(|(lb, extent, old)| Recipe::Resized { lb, extent, old }),
    ]
}

pub fn datatype() -> impl Strategy<Value = Sample> {
    use Predefined::*;
    let named = select(&[Char, Short, Int, Long, Double, Real16, CFloatComplex, ShortInt, DoubleInt]);
    named.prop_map(|named| Sample(named.datatype().clone())).prop_recursive(5, 64, 2, |inner| {
        recipe(inner).prop_map(|recipe| {
            let new = Datatype::new(recipe, Width::Int).expect("the recipe is valid");
            let reach = new.extent().unsigned_abs().max(new.true_extent().unsigned_abs());
            let small = new.size() <= MOST_BYTES && reach <= MOST_EXTENT;
            Sample(if small { new } else { new.recipe().datatypes()[0].clone() })
        })
    })
}
