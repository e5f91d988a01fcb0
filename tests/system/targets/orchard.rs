// Allocates through the standard library, and from a method of one of its traits.
struct Tree(Vec<u8>);

impl Clone for Tree {
    #[inline(never)]
    fn clone(&self) -> Tree {
        Tree(self.0.iter().map(|ring| ring + 1).collect())
    }
}

#[inline(never)]
fn plant(rings: usize) -> Tree {
    Tree(vec![1; rings])
}

fn main() {
    let tree = plant(1008 + std::env::args().count());
    let graft = tree.clone();

    std::process::exit((graft.0[7] - tree.0[7] - 1).into());
}
