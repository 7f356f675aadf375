//! There is one master, and it changes only for a reason.

use std::time::Duration;

use fastrand::Rng;
use taskgrove_protocol::api::{Refusal, Request, Response, Role};
use taskgrove_simulator::{Activity, Lab, LinkQuality, Setup, checks};

use crate::{all_but, ms, secs};

/// Ids are drawn from the seed, and break ties. So each promise is tried with several.
fn labs(nodes: usize) -> impl Iterator<Item = Lab> {
    (0..12).map(move |seed| {
        let mut lab = Lab::new(seed, vec![Setup::default(); nodes]).started();
        lab.run_for(secs(5));
        lab
    })
}

/// After `trouble`, the same node is master, and nobody has so much as claimed.
#[track_caller]
fn unseats_nobody(mut lab: Lab, trouble: impl FnOnce(&mut Lab, usize)) {
    let (master, claims) = (lab.master(), lab.count(Activity::Claimed));
    trouble(&mut lab, master);
    lab.heal();
    lab.run_for(secs(5));
    assert_eq!((lab.master(), lab.count(Activity::Claimed)), (master, claims));
}

#[test]
fn nodes_that_start_in_any_order_elect_one_master() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mut lab = Lab::new(seed, vec![Setup::default(); 5]);
        let mut order: Vec<_> = lab.machines().collect();
        rng.shuffle(&mut order);
        for machine in order {
            lab.run_for(ms(rng.u64(..1 << (seed % 12))));
            lab.start(machine);
        }
        lab.run_for(secs(2));
        checks::has_one_master(&mut lab);
    }
}

#[test]
fn a_node_that_lists_itself_is_never_absent() {
    let mut lab = Lab::new(0, [Setup::default()]);
    lab.start(0);
    assert_eq!(lab.local_status(0).unwrap().absent, []);
}

#[test]
fn one_listed_address_is_enough_to_join_and_to_outlive_it() {
    let setup = Setup { peers: Some(vec![0]), ..Setup::default() };
    let mut lab = Lab::new(0, vec![setup; 6]).started();
    lab.run_for(secs(5));
    lab.kill(lab.master());
    lab.kill(0);
    lab.settle();
    checks::has_one_master(&mut lab);
}

#[test]
fn pressing_m_makes_any_node_master_in_a_later_term() {
    for mut lab in labs(4) {
        for machine in lab.machines() {
            let (old, term) = (lab.master(), lab.local_status(machine).unwrap().term);
            lab.press_m(machine);
            lab.run_for(secs(1));
            assert_eq!(lab.master(), machine);
            assert!(old == machine || lab.local_status(old).unwrap().term > term);
        }
    }
}

#[test]
fn two_presses_at_once_settle_on_one_of_the_two() {
    for mut lab in labs(5) {
        let rivals = &all_but(&lab, lab.master())[2..];
        rivals.iter().for_each(|&rival| lab.press_m(rival));
        lab.run_for(secs(2));
        assert!(rivals.contains(&lab.master()));
        checks::has_one_master(&mut lab);
    }
}

#[test]
fn a_command_makes_a_node_master_by_name_or_address() {
    let mut lab = Lab::with_nodes(3);
    for (name, machine) in [("node-1", 1), ("10.0.0.3", 2), ("10.0.0.1:6788", 0)] {
        assert_eq!(
            lab.ask(Request::MakeMaster(name.into())),
            Ok(Response::Chosen(lab.id(machine)))
        );
        lab.run_for(secs(1));
        assert_eq!(lab.master(), machine);
    }
    assert_eq!(lab.ask(Request::MakeMaster("x".into())), Err(Refusal::NoSuchNode("x".into())));
}

#[test]
fn at_rest_the_cluster_is_a_star_and_nobody_dials() {
    for mut lab in labs(8) {
        let mut hubs = [lab.in_role(Role::Master), lab.in_role(Role::Standby)].concat();
        hubs.sort_unstable();
        assert_eq!(hubs.len(), 3);
        for machine in lab.machines() {
            let mut neighbours = lab.neighbours(machine);
            neighbours.sort_unstable();
            let expected = if hubs.contains(&machine) { &all_but(&lab, machine) } else { &hubs };
            assert_eq!(&neighbours, expected);
        }
        let dials = lab.count(Activity::Dialled);
        lab.run_for(secs(10));
        assert_eq!(lab.count(Activity::Dialled), dials);
    }
}

#[test]
fn a_laptop_that_was_its_own_master_comes_back_as_a_worker() {
    for mut lab in labs(3) {
        let laptop = lab.master();
        lab.press_m(laptop);
        lab.run_for(secs(1));
        lab.partition(&[laptop]);
        lab.run_for(secs(20));
        let successor = lab.in_role(Role::Master).into_iter().find(|&master| master != laptop);
        lab.heal();
        assert_eq!(Some(lab.settle()), successor);
    }
}

#[test]
fn a_standby_that_sleeps_or_restarts_unseats_nobody() {
    for lab in labs(2).chain(labs(4)) {
        unseats_nobody(lab, |lab, _| {
            let standby = lab.in_role(Role::Standby)[0];
            lab.pause(standby);
            lab.run_for(secs(60));
            lab.resume(standby);
            lab.run_for(secs(5));
            lab.kill(standby);
            lab.start(standby);
        });
    }
}

#[test]
fn a_master_that_wakes_from_a_pause_steps_down() {
    for mut lab in labs(2).chain(labs(4)) {
        let sleeper = lab.master();
        lab.pause(sleeper);
        let successor = lab.settle();
        lab.run_for(secs(5));
        lab.resume(sleeper);
        lab.run_for(secs(2));
        assert_eq!(lab.master(), successor);
    }
}

#[test]
fn a_link_that_works_one_way_unseats_nobody() {
    for (number, lab) in labs(4).enumerate() {
        unseats_nobody(lab, |lab, master| {
            let other = all_but(lab, master)[number % 3];
            let (from, to) = if number % 2 == 0 { (master, other) } else { (other, master) };
            lab.block(from, to);
            lab.run_for(secs(30));
        });
    }
}

#[test]
fn a_link_that_keeps_breaking_unseats_nobody() {
    for lab in labs(2).chain(labs(4)) {
        unseats_nobody(lab, |lab, master| {
            let standby = lab.in_role(Role::Standby)[0];
            for _ in 0..20 {
                lab.reset(master, standby);
                lab.run_for(ms(700));
            }
        });
    }
}

#[test]
fn a_link_that_comes_and_goes_unseats_nobody() {
    for lab in labs(3) {
        unseats_nobody(lab, |lab, master| {
            let standby = lab.in_role(Role::Standby)[0];
            for period in (1..12).map(|step| ms(300) * step) {
                lab.block(master, standby);
                lab.run_for(period);
                lab.heal();
                lab.run_for(period);
            }
        });
    }
}

#[test]
fn packet_loss_unseats_nobody() {
    for lab in labs(5) {
        unseats_nobody(lab, |lab, _| {
            lab.set_link_quality(LinkQuality { loss: 0.05, ..LinkQuality::WIRED });
            lab.run_for(Duration::from_mins(1));
        });
    }
}

#[test]
fn a_master_that_hears_nobody_is_replaced_for_good() {
    for mut lab in labs(4) {
        let deaf = lab.master();
        all_but(&lab, deaf).into_iter().for_each(|other| lab.block(other, deaf));
        lab.run_for(secs(3));
        let (masters, claims) = (lab.in_role(Role::Master), lab.count(Activity::Claimed));
        lab.run_for(secs(30));
        assert_eq!((masters.len(), lab.count(Activity::Claimed)), (2, claims));
    }
}

#[test]
fn stop_ends_every_node() {
    let mut lab = Lab::with_nodes(5);
    lab.run_for(secs(5));
    lab.begin(Request::Stop);
    lab.run_for(ms(100));
    assert_eq!(lab.running().count(), 0);
}
