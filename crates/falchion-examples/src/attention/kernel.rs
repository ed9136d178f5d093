//! What the threads of a block do.

use core::mem;

use falchion::arch::wgmma::{KMajor, MnMajor};
use falchion::numbers::MatrixCoord;
use falchion::threadblock::specialized::{
    Arena, Roles, TileRing, TileSource, TileTarget, TileWriter,
};
use falchion::warp::{Accumulator, Product, RegisterTile, Repeated, Tile, WarpgroupAtom, Wgmma};
use falchion::{bf16, kernel};

use super::TILE;
use super::schedule::{Schedule, Work};
use super::softmax::{Softmax, scale_rows};

/// The rows of a tile that each warpgroup takes.
const ROWS: u32 = 64;
const STAGES: u32 = 3;

/// Queries or keys. Their product sums along a head, which is contiguous.
type Keys<const HEAD: usize> = Tile<bf16, KMajor, TILE, HEAD>;
/// Values. Their product sums from row to row.
type Values<const HEAD: usize> = Tile<bf16, MnMajor, HEAD, TILE>;

type Scores = Repeated<Wgmma<bf16, TILE>, 1>;
type Output<const HEAD: usize> = Repeated<Wgmma<bf16, HEAD>, 1>;

kernel! {
    pub static ATTENTION_64: Kernel<Attention<64>> {
        body: Attention::run, resources: Attention::<64>::RESOURCES
    }
    pub static ATTENTION_128: Kernel<Attention<128>> {
        body: Attention::run, resources: Attention::<128>::RESOURCES
    }
}

/// The parameters of a launch. Each head of each batch is one matrix of a stack.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Attention<const HEAD: usize> {
    pub q: TileSource<Keys<HEAD>>,
    pub k: TileSource<Keys<HEAD>>,
    pub v: TileSource<Values<HEAD>>,
    pub o: TileTarget<bf16>,
    pub schedule: Schedule,
    /// log₂ e / √`HEAD`.
    pub scale: f32,
}

pub struct Shared<const HEAD: usize> {
    /// Carries a tile of queries ahead of its keys.
    keys: TileRing<Keys<HEAD>, STAGES>,
    values: TileRing<Values<HEAD>, STAGES>,
    writer: TileWriter<bf16, HEAD>,
}

impl<const HEAD: usize> Roles for Attention<HEAD>
where
    Wgmma<bf16, HEAD>: WarpgroupAtom<ElementA = bf16, ElementB = bf16>,
{
    type Shared = Shared<HEAD>;

    const CONSUMERS: u32 = TILE as u32 / ROWS;
    const SHARED_BYTES: u32 = TileRing::<Keys<HEAD>, STAGES>::shared_bytes()
        + TileRing::<Values<HEAD>, STAGES>::shared_bytes()
        + TileWriter::<bf16, HEAD>::shared_bytes(Self::CONSUMERS);

    #[inline(always)]
    fn share(arena: &mut Arena) -> Shared<HEAD> {
        Shared {
            keys: TileRing::new(arena),
            values: TileRing::new(arena),
            writer: TileWriter::new(arena),
        }
    }

    #[inline(always)]
    fn produce(&self, Shared { mut keys, mut values, .. }: Shared<HEAD>) {
        for Work { head, tile } in self.schedule.worklist() {
            keys.load(&self.q, head, corner(tile));
            for step in (0..tile + 1).rev() {
                keys.load(&self.k, head, corner(step));
                values.load(&self.v, head, corner(step));
            }
        }
    }

    #[inline(always)]
    fn consume(&self, shared: Shared<HEAD>, consumer: u32) {
        let Shared { mut keys, mut values, mut writer } = shared;
        for Work { head, tile } in self.schedule.worklist() {
            let q = keys.take_rows::<HEAD>();
            let (mut softmax, mut output) = (Softmax::new(self.scale), Accumulator::zero());

            // The tile on the diagonal comes first. No other has keys that a query must not see.
            let k = keys.wait();
            let mut scores = Product::<Scores>::of(&q, k.operand()).finish();
            keys.release(k);
            scores.update_by_place(|at, score| {
                if at.column <= consumer * ROWS + at.row { score } else { f32::NEG_INFINITY }
            });
            softmax.weigh(&mut scores);
            let mut weights = RegisterTile::<bf16, TILE>::round(&scores);
            let mut v = values.wait();

            for _ in 0..tile {
                let k = keys.wait();
                let scoring = Product::<Scores>::of(&q, k.operand());
                let both = scoring.then_onto(output, &weights, v.operand());

                // These keys' softmax runs while the values of the step before are added up.
                let (mut scores, adding) = both.finish_first();
                keys.release(k);
                let factors = softmax.weigh(&mut scores);
                // ptxas would move `finish` above the whole softmax, but not across this wait's loop.
                let next_v = values.wait();
                output = adding.finish();
                values.release(mem::replace(&mut v, next_v));
                weights = RegisterTile::round(&scores);
                if factors != [1.0; 2] {
                    scale_rows(&mut output, factors);
                }
            }

            let mut output = Product::<Output<HEAD>>::onto(output, &weights, v.operand()).finish();
            values.release(v);
            scale_rows(&mut output, softmax.finish());
            writer.store(&RegisterTile::round(&output), &self.o, head, corner(tile));
        }
        writer.finish();
    }
}

#[inline(always)]
fn corner(tile: u32) -> MatrixCoord {
    MatrixCoord::new(tile * TILE as u32, 0)
}
