//! A run of long programs and calls, whose lab, resources and brief faults a seed picks. The faults
//! come one at a time, so each is to start only once on a healthy node.

use std::time::Duration;

use fastrand::Rng;
use taskgrove_protocol::{JobId, Resources};

use crate::{Lab, Setup, Toy, ToySession, checks};

/// The time between two faults, in which the cluster recovers.
const CALM: Duration = Duration::from_secs(8);
const LONGEST_BREAK_MS: u64 = 3000;
const GIB: u64 = 1 << 30;

#[derive(Debug)]
enum Fault {
    PressM(usize),
    Kill(usize),
    Upgrade(usize),
    Reset(usize, usize),
    Break(Vec<usize>, Duration),
}

pub(crate) fn run(seed: u64, report_action: fn(Duration, &str)) {
    let rng = &mut Rng::with_seed(seed);
    let mut setups: Vec<_> = (0..rng.usize(3..6)).map(|_| setup(rng)).collect();
    // Where the only other node is away, a broken node's failures must be taken at their word.
    setups.extend((seed % 4 == 1).then(|| Setup { is_broken: true, ..setup(rng) }));
    let mut lab = Lab::new(rng.u64(..), setups).checking_every_step().started();
    if seed % 4 == 2 {
        let toy = Toy { deadly: Some(rng.u64(..10)), ..sweep(rng) };
        let job = lab.submit(&toy);
        return finish(&mut lab, &[(job, toy)]);
    }
    let toys: Vec<_> = (0..rng.usize(1..3)).map(|_| sweep(rng)).collect();
    let jobs: Vec<_> = toys.into_iter().map(|toy| (lab.submit(&toy), toy)).collect();
    let mut session = (seed % 2 == 1).then(|| ToySession::open(&mut lab));
    for _ in 0..rng.usize(1..4) {
        session.iter_mut().for_each(|it| it.add(&sweep(rng), &[]));
        pass(&mut lab, &mut session, Duration::from_millis(rng.u64(..2000)));
        let fault = pick(&mut lab, rng);
        report_action(lab.now(), &format!("among programs: {fault:?}"));
        inflict(&mut lab, fault);
        pass(&mut lab, &mut session, CALM);
    }
    session.iter_mut().for_each(|it| it.finish(&mut lab));
    finish(&mut lab, &jobs);
}

fn pass(lab: &mut Lab, session: &mut Option<ToySession>, time: Duration) {
    match session {
        Some(session) => session.run_for(lab, time),
        None => lab.run_for(time),
    }
}

fn setup(rng: &mut Rng) -> Setup {
    let (threads, gpus, memory_bytes) = (rng.u16(2..5), rng.u16(1..3), rng.u64(4..9) * GIB);
    Setup { threads, gpus, memory_bytes, allows_programs: true, ..Setup::default() }
}

fn sweep(rng: &mut Rng) -> Toy {
    let resources = match rng.u8(..6) {
        0 => Resources { cores: 2, ..Resources::NONE },
        1 => Resources { gpus: 1, ..Resources::one_core() },
        2 => Resources { memory_bytes: 3 * GIB, ..Resources::one_core() },
        _ => Resources::one_core(),
    };
    let time = Duration::from_millis(rng.u64(300..6000));
    Toy { program: Some(resources), seed: rng.u64(..), ..Toy::new(rng.u64(10..60), time) }
}

fn pick(lab: &mut Lab, rng: &mut Rng) -> Fault {
    let (master, any) = (lab.settle(), rng.usize(lab.machines()));
    let victim = if rng.bool() { master } else { any };
    match rng.u8(..6) {
        0 => Fault::PressM(any),
        1 => Fault::Kill(victim),
        2 => Fault::Upgrade(victim),
        3 => Fault::Reset(master, any),
        _ => {
            let side = lab.machines().filter(|&machine| machine == victim || rng.u8(..4) == 0);
            Fault::Break(side.collect(), Duration::from_millis(rng.u64(..=LONGEST_BREAK_MS)))
        }
    }
}

fn inflict(lab: &mut Lab, fault: Fault) {
    match fault {
        Fault::PressM(machine) => lab.press_m(machine),
        Fault::Kill(machine) => {
            lab.kill(machine);
            lab.run_for(CALM);
            lab.start(machine);
        }
        Fault::Upgrade(machine) => {
            lab.drain(machine);
            lab.run_until("the node has drained", |lab| lab.local_status(machine).is_none());
            lab.start(machine);
        }
        Fault::Reset(a, b) => lab.reset(a, b),
        Fault::Break(side, time) => {
            lab.partition(&side);
            lab.run_for(time);
            lab.heal();
        }
    }
}

/// Starts again whatever a deadly program kills.
fn finish(lab: &mut Lab, jobs: &[(JobId, Toy)]) {
    for (job, toy) in jobs {
        let wait = lab.begin(taskgrove_protocol::api::Request::Wait(*job));
        for _ in 0..100 {
            lab.run_for(CALM);
            lab.machines().for_each(|machine| lab.start(machine));
            if lab.answer(wait).is_some() {
                break;
            }
        }
        let details = lab.finish(*job);
        assert_eq!(
            details.summary.failed_rows,
            u64::from(toy.deadly.is_some()),
            "rows have failed"
        );
        checks::is_right(&details, toy);
    }
    checks::starts_programs_once(lab);
}
