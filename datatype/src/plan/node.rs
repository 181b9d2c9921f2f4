//! The parts of a plan, and the rules that simplify them as they are joined.
//!
//! Offsets wrap: a datatype's bounds were checked when it was made, so every full sum is in range.

use std::sync::Arc;

/// A node with at most this many runs is spliced into lists, and copied field by field in arrays.
pub(super) const FEW_RUNS: usize = 8;

/// `size` bytes of data: one run at `offset`, or a shape whose origin is there.
#[derive(Clone)]
pub(super) struct Node {
    pub offset: isize,
    pub size: usize,
    pub shape: Option<Arc<Shape>>,
}

/// Two or more pieces.
pub(super) struct Shape {
    /// Runs of bytes in all the pieces.
    runs: usize,
    pub pieces: Pieces,
}

pub(super) enum Pieces {
    Strided {
        count: usize,
        stride: isize,
        body: Node,
    },
    /// Equal pieces at irregular places.
    Scattered {
        offsets: Vec<isize>,
        body: Node,
    },
    List(Vec<Part>),
}

/// A member of a list, which follows `start` bytes of its data.
pub(super) struct Part {
    pub start: usize,
    pub node: Node,
}

impl Node {
    pub fn run(offset: isize, size: usize) -> Self {
        Self { offset, size, shape: None }
    }

    fn shaped(size: usize, runs: usize, pieces: Pieces) -> Self {
        Self { offset: 0, size, shape: Some(Arc::new(Shape { runs, pieces })) }
    }

    #[inline]
    pub fn is_run(&self) -> bool {
        self.shape.is_none()
    }

    #[inline]
    pub fn runs(&self) -> usize {
        self.shape.as_ref().map_or(1, |shape| shape.runs)
    }

    #[inline]
    pub fn pieces(&self) -> Option<&Pieces> {
        self.shape.as_ref().map(|shape| &shape.pieces)
    }

    pub fn shifted(&self, by: isize) -> Self {
        Self { offset: self.offset.wrapping_add(by), ..self.clone() }
    }

    /// The body and stride of the simplest loop that gives copies of this node, `stride` bytes apart.
    pub fn period(&self, stride: isize) -> (Self, isize) {
        match self.pieces() {
            Some(Pieces::Strided { count, stride: inner, body })
                if inner.checked_mul(*count as isize) == Some(stride) =>
            {
                (body.shifted(self.offset), *inner)
            }
            _ => (self.clone(), stride),
        }
    }

    /// `count` copies, which must be one at least.
    pub fn repeated(self, count: usize, stride: isize) -> Self {
        if count == 1 {
            return self;
        }
        let size = self.size * count;
        let (body, stride) = self.period(stride);
        if body.is_run() && stride == body.size as isize {
            return Self::run(body.offset, size);
        }
        let count = size / body.size;
        Self::shaped(size, count * body.runs(), Pieces::Strided { count, stride, body })
    }

    /// `nodes` one after another. There must be one at least, and none may be empty.
    pub fn sequence(mut nodes: Vec<Self>) -> Self {
        if nodes.len() == 1 {
            return nodes.remove(0);
        }
        let merged = Self::merge(&nodes);
        // A few chance neighbours are not worth the loss of the loop for equal blocks.
        if 2 * merged.len() > nodes.len()
            && let Some(node) = Self::of_equals(&nodes)
        {
            return node;
        }
        Self::of_equals(&merged).unwrap_or_else(|| {
            let runs = merged.iter().map(Self::runs).sum();
            let mut size = 0;
            let part = |node: Self| {
                size += node.size;
                Part { start: size - node.size, node }
            };
            let parts = merged.into_iter().map(part).collect();
            Self::shaped(size, runs, Pieces::List(parts))
        })
    }

    /// Breaks small nodes into their runs, and joins runs that touch.
    fn merge(nodes: &[Self]) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::with_capacity(nodes.len());
        for node in nodes {
            if node.runs() > FEW_RUNS {
                merged.push(node.clone());
                continue;
            }
            node.for_each_run(0, &mut |offset, size| match merged.last_mut() {
                Some(last) if last.is_run() && last.offset.wrapping_add_unsigned(last.size) == offset => {
                    last.size += size;
                }
                _ => merged.push(Self::run(offset, size)),
            });
        }
        merged
    }

    /// A loop over `nodes`, if they differ only in their offsets.
    fn of_equals(nodes: &[Self]) -> Option<Self> {
        let identity = |node: &Self| (node.size, node.shape.as_ref().map(Arc::as_ptr));
        let first = &nodes[0];
        if nodes.iter().any(|node| identity(node) != identity(first)) {
            return None;
        }
        let mut steps = nodes.windows(2).map(|pair| pair[1].offset.wrapping_sub(pair[0].offset));
        let stride = steps.next().unwrap_or(0);
        if steps.all(|step| step == stride) {
            return Some(first.clone().repeated(nodes.len(), stride));
        }
        let offsets = nodes.iter().map(|node| node.offset).collect();
        let body = Self { offset: 0, ..first.clone() };
        Some(Self::shaped(
            nodes.len() * body.size,
            nodes.len() * body.runs(),
            Pieces::Scattered { offsets, body },
        ))
    }

    /// Calls `visit(offset, size)` for each run. It recurses, so it is for nodes with few runs.
    pub fn for_each_run(&self, origin: isize, visit: &mut impl FnMut(isize, usize)) {
        let origin = origin.wrapping_add(self.offset);
        match self.pieces() {
            None => visit(origin, self.size),
            Some(Pieces::Strided { count, stride, body }) => {
                (0..*count as isize)
                    .for_each(|i| body.for_each_run(origin.wrapping_add(i.wrapping_mul(*stride)), visit));
            }
            Some(Pieces::Scattered { offsets, body }) => {
                offsets.iter().for_each(|offset| body.for_each_run(origin.wrapping_add(*offset), visit));
            }
            Some(Pieces::List(parts)) => parts.iter().for_each(|part| part.node.for_each_run(origin, visit)),
        }
    }
}

impl Shape {
    fn release_inner_shapes(&mut self, released: &mut Vec<Arc<Self>>) {
        match &mut self.pieces {
            Pieces::Strided { body, .. } | Pieces::Scattered { body, .. } => {
                released.extend(body.shape.take())
            }
            Pieces::List(parts) => released.extend(parts.drain(..).filter_map(|part| part.node.shape)),
        }
    }
}

impl Drop for Shape {
    fn drop(&mut self) {
        crate::dismantle(self, Self::release_inner_shapes);
    }
}
