//! Orders and dominators of the control-flow graph.

use rustc_hash::FxHashSet;

use crate::Result;
use crate::ir::{BlockId, Function};
use crate::limits::Budget;

/// For each block, the blocks at the other end of its edges.
pub type Edges = Vec<Vec<BlockId>>;

pub fn successors(function: &Function) -> Edges {
    function
        .blocks
        .iter()
        .map(|block| block.successors().collect())
        .collect()
}

pub fn predecessors(function: &Function) -> Edges {
    let mut predecessors = vec![Vec::new(); function.blocks.len()];
    for (from, block) in function.blocks.iter().enumerate() {
        block
            .successors()
            .for_each(|to| predecessors[to].push(from));
    }
    predecessors
}

pub fn reverse_postorder(root: BlockId, edges: &Edges) -> Vec<BlockId> {
    let (mut order, mut seen) = (Vec::new(), vec![false; edges.len()]);
    let mut path = vec![(root, edges[root].iter())];
    seen[root] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.next_back() {
            Some(&next) if !std::mem::replace(&mut seen[next], true) => {
                path.push((next, edges[next].iter()))
            }
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The blocks that paths from `starts` reach before they leave `within`, in order.
pub fn reachable(
    function: &Function,
    starts: impl Iterator<Item = BlockId>,
    within: impl Fn(BlockId) -> bool,
    budget: &Budget,
) -> Result<Vec<BlockId>> {
    let (mut pending, mut seen): (Vec<_>, _) = (starts.collect(), FxHashSet::default());
    while let Some(block) = pending.pop() {
        budget.spend(4)?;
        if within(block) && seen.insert(block) {
            pending.extend(function.blocks[block].successors());
        }
    }
    let mut blocks: Vec<_> = seen.into_iter().collect();
    blocks.sort_unstable();
    Ok(blocks)
}

/// A dominator tree. Over reversed edges, it is the tree of post-dominators.
pub struct Dominators {
    /// `None` for the root, and for what it does not reach.
    pub parent: Vec<Option<BlockId>>,
    pub depth: Vec<usize>,
    /// Each subtree's range in a preorder numbering.
    span: Vec<std::ops::Range<usize>>,
}

impl Dominators {
    pub fn from_entry(function: &Function, budget: &Budget) -> Result<Self> {
        Self::new(0, &successors(function), &predecessors(function), budget)
    }

    /// Uses Cooper, Harvey and Kennedy's iterative algorithm.
    pub fn new(root: BlockId, forward: &Edges, backward: &Edges, budget: &Budget) -> Result<Self> {
        let (order, count) = (reverse_postorder(root, forward), forward.len());
        let mut rank = vec![0; count];
        order
            .iter()
            .enumerate()
            .for_each(|(at, &block)| rank[block] = at);

        const UNKNOWN: BlockId = BlockId::MAX;
        let mut parent = vec![UNKNOWN; count];
        parent[root] = root;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &order[1..] {
                let mut steps = 1 + backward[block].len();
                let meet = |mut a: BlockId, mut b: BlockId| {
                    while a != b {
                        let later = if rank[a] > rank[b] { &mut a } else { &mut b };
                        *later = parent[*later];
                        steps += 1;
                    }
                    a
                };
                let known = backward[block]
                    .iter()
                    .copied()
                    .filter(|&from| parent[from] != UNKNOWN);
                let common = known.reduce(meet).unwrap_or(UNKNOWN);
                changed |= std::mem::replace(&mut parent[block], common) != common;
                budget.spend(steps)?;
            }
        }

        let mut size = vec![1; count];
        order[1..]
            .iter()
            .rev()
            .for_each(|&block| size[parent[block]] += size[block]);
        let mut tree = Self {
            parent: vec![None; count],
            depth: vec![0; count],
            span: vec![0..0; count],
        };
        let mut next_free = vec![1; count];
        tree.span[root] = 0..size[root];
        for &block in &order[1..] {
            let (up, start) = (parent[block], next_free[parent[block]]);
            (tree.parent[block], tree.depth[block]) = (Some(up), tree.depth[up] + 1);
            tree.span[block] = start..start + size[block];
            (next_free[up], next_free[block]) = (start + size[block], start + 1);
        }
        Ok(tree)
    }

    /// For each block, the joins at which its dominance ends.
    pub fn frontiers(&self, predecessors: &Edges, budget: &Budget) -> Result<Edges> {
        let mut frontiers = vec![Vec::new(); predecessors.len()];
        for (join, sources) in predecessors.iter().enumerate() {
            for &source in sources {
                let mut runner = Some(source);
                while let Some(block) = runner.filter(|_| runner != self.parent[join])
                    && frontiers[block].last() != Some(&join)
                {
                    budget.spend(1)?;
                    frontiers[block].push(join);
                    runner = self.parent[block];
                }
            }
        }
        Ok(frontiers)
    }

    /// Every block before those that it dominates, and those before any other.
    pub fn preorder(&self) -> Vec<BlockId> {
        let mut order: Vec<_> = (0..self.span.len()).collect();
        order.sort_unstable_by_key(|&block| self.span[block].start);
        order
    }

    /// Both blocks must be reachable from the root.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.span[above].contains(&self.span[below].start)
    }
}
