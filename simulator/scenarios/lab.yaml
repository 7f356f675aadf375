# Two rooms, some visitors, and a bad afternoon. Times are in ticks, which are minutes.
name: two rooms
segments: # the master and all the data start in the first
  - name: office
    inner_mbit: [1000, 1000] # in and out, for each machine
    outer_mbit: [200, 200] # in and out, for the whole segment
    workers:
      - { name: old, mflops: 4000, disk_gb: 100, price: 0.1 }
      - { name: new, mflops: 12000, threads: 4, price: 2 }
  - name: cellar
    inner_mbit: [1000, 1000]
    outer_mbit: [100, 100]
    workers:
      - { name: rented, mflops: 20000, threads: 2, price: 3 }
volunteers: # stays follow a Weibull distribution, and a newcomer replaces each who leaves
  - { count: 10, admitted: true, mflops: 3000, mbit: 20, stay_seconds: 600, stay_shape: 0.7, liars: 0.1, lies: 1 }
datasets:
  - { name: images, gb: 8, chunks: 64 }
prototypes: # a run's work is mflop, and mflop_per_mb for its dataset
  - { name: classify, mflop_per_mb: 9000 }
  - { name: search, mflop: 5.0e+7, build_ticks: 0 }
requests: # start_by and deadline count from the request
  - { tick: 1, upload: images }
  - { tick: 5, run: classify, dataset: images, tasks: 64, start_by: 10, deadline: 240 }
  - { tick: 8, run: search, tasks: 1000, budget: 200 }
faults: # without ticks, for good
  - { tick: 12, ticks: 10, segment: cellar }
  - { tick: 30, worker: old }
late: { share: 0.01, seconds: 1 }
