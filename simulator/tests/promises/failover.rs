//! No job is lost, whichever nodes are.

use taskgrove_protocol::api::Role;
use taskgrove_simulator::{Activity, Lab, LinkQuality, Setup, Toy, checks};

use crate::{all_but, begin, computed_by, ends_right, ms, run, secs};

fn long_job() -> Toy {
    Toy { uneven: true, ..Toy::new(2000, ms(50)) }
}

#[test]
fn work_resumes_within_3_s_of_the_masters_death_and_little_is_done_twice() {
    for seed in 0..20 {
        let nodes = 2 + seed as usize % 5;
        let mut lab = Lab::new(seed, vec![Setup::default(); nodes]).started();
        let toy = Toy { seed, ..long_job() };
        let job = begin(&mut lab, &toy, 800 + 7 * seed as usize);
        let (master, used) = (lab.master(), lab.show(job).summary.tasks());
        let in_flight: usize = lab.machines().map(|machine| lab.held(machine)).sum();
        lab.kill(master);
        lab.run_for(ms(1000));
        let stalled = lab.count(Activity::Computed(job));
        lab.run_for(ms(2000));
        assert!(lab.count(Activity::Computed(job)) > stalled, "seed {seed}");
        assert!(lab.show(job).summary.tasks() > used / 2);
        ends_right(&mut lab, job, &toy);
        let (again, per_second) = (lab.count(Activity::Computed(job)) - 2000, nodes * 2 * 20);
        assert!(again <= per_second + in_flight, "seed {seed}: {again} were done twice");
    }
}

#[test]
fn a_job_outlives_every_node_but_the_last() {
    let mut lab = Lab::with_nodes(6);
    let toy = Toy { blobs: true, ..long_job() };
    let job = lab.submit(&toy);
    for _ in 0..5 {
        lab.run_for(secs(2));
        lab.kill(lab.master());
        lab.settle();
    }
    assert!(lab.count(Activity::Computed(job)) < 2000);
    ends_right(&mut lab, job, &toy);
}

#[test]
fn a_job_outlives_the_master_and_both_standbys_at_once() {
    let mut lab = Lab::with_nodes(5);
    let job = begin(&mut lab, &long_job(), 1000);
    let hubs = [lab.in_role(Role::Master), lab.in_role(Role::Standby)].concat();
    hubs.into_iter().for_each(|hub| lab.kill(hub));
    ends_right(&mut lab, job, &long_job());
}

#[test]
fn pressing_m_on_a_node_without_results_loses_none() {
    let mut lab = Lab::with_nodes(5);
    let job = begin(&mut lab, &long_job(), 1000);
    lab.press_m(lab.in_role(Role::Worker)[0]);
    ends_right(&mut lab, job, &long_job());
    assert!(lab.count(Activity::Computed(job)) <= 2020);
}

#[test]
fn lost_standbys_are_replaced_by_ones_with_all_the_results() {
    let mut lab = Lab::with_nodes(6);
    let job = begin(&mut lab, &long_job(), 1000);
    lab.in_role(Role::Standby).into_iter().for_each(|standby| lab.wipe(standby));
    lab.run_for(secs(2));
    assert_eq!(lab.in_role(Role::Standby).len(), 2);
    lab.kill(lab.master());
    ends_right(&mut lab, job, &long_job());
    assert!(lab.count(Activity::Computed(job)) < 2100);
}

#[test]
fn a_job_resumes_after_a_power_cut_in_any_start_order() {
    for first in 0..4 {
        let mut lab = Lab::with_nodes(4);
        let job = begin(&mut lab, &long_job(), 1000);
        lab.machines().for_each(|machine| lab.kill(machine));
        for step in lab.machines() {
            lab.run_for(ms(900));
            lab.start((first + step) % 4);
        }
        ends_right(&mut lab, job, &long_job());
        assert!(lab.count(Activity::Computed(job)) < 2100);
    }
}

#[test]
fn each_side_of_a_partition_carries_on_and_they_heal_to_one_job_list() {
    let mut lab = Lab::with_nodes(5);
    let shared = begin(&mut lab, &long_job(), 500);
    lab.partition(&[0, 1]);
    let toy = Toy::new(20, ms(10));
    let own = [0, 4].map(|side| {
        lab.set_contact(Some(side));
        let job = lab.submit(&toy);
        ends_right(&mut lab, job, &toy);
        job
    });
    assert_eq!(lab.in_role(Role::Master).len(), 2);
    lab.heal();
    lab.settle();
    ends_right(&mut lab, shared, &long_job());
    checks::has_one_job_list(&mut lab);
    assert!(own.iter().all(|&job| lab.disk(2).job(job).is_some()));
}

#[test]
fn a_job_ends_through_heavy_packet_loss() {
    let mut lab = Lab::with_nodes(4);
    lab.set_link_quality(LinkQuality { loss: 0.2, ..LinkQuality::WIRED });
    run(&mut lab, &long_job());
}

#[test]
fn workers_return_within_seconds_however_long_the_outage() {
    let mut lab = Lab::with_nodes(4);
    lab.machines().for_each(|machine| lab.partition(&[machine]));
    lab.run_for(secs(1800));
    lab.heal();
    assert!(lab.run_until("there is one master", |lab| lab.sole_master().is_some()) < secs(4));
}

#[test]
fn a_master_that_wakes_from_a_pause_works_again() {
    let mut lab = Lab::with_nodes(3);
    let job = begin(&mut lab, &long_job(), 100);
    let sleeper = lab.master();
    lab.pause(sleeper);
    lab.run_for(secs(5));
    lab.resume(sleeper);
    let before = computed_by(&lab, job, sleeper);
    ends_right(&mut lab, job, &long_job());
    assert!(computed_by(&lab, job, sleeper) > before + 300);
}

#[test]
fn results_that_are_held_up_count_once() {
    let mut lab = Lab::with_nodes(3);
    let job = begin(&mut lab, &long_job(), 100);
    let master = lab.master();
    for outage in [ms(500), ms(1400), ms(3000)] {
        lab.block(all_but(&lab, master)[0], master);
        lab.run_for(outage);
        lab.heal();
        lab.run_for(secs(2));
    }
    ends_right(&mut lab, job, &long_job());
}

#[test]
fn ten_restarts_leave_one_row_with_its_history() {
    let mut lab = Lab::with_nodes(3);
    run(&mut lab, &Toy::new(90, ms(10)));
    for _ in 0..10 {
        lab.run_for(secs(1));
        lab.kill(1);
        lab.start(1);
    }
    lab.settle();
    let status = lab.status();
    assert_eq!(status.peers.len(), 3);
    assert!(status.peers.iter().all(|peer| peer.tasks > 20 && peer.role != Role::Offline));
}

#[test]
fn a_node_that_lost_its_store_recovers_from_its_peers_and_leaves_no_ghost() {
    let mut lab = Lab::with_nodes(3);
    run(&mut lab, &Toy::new(10, ms(10)));
    lab.wipe(1);
    lab.start(1);
    checks::has_one_job_list(&mut lab);
    lab.run_for(secs(3));
    let status = lab.status();
    assert_eq!((status.peers.len(), lab.disk(1).jobs().count()), (3, 1));
}
