# A million tasks of a second each, on 10,000 volunteers. The nodes are there to check them.
name: a crowd
segments:
  - name: lab
    inner_mbit: [10000, 10000]
    outer_mbit: [10000, 10000]
    workers:
      - { name: node-1, mflops: 4000, threads: 128 }
      - { name: node-2, mflops: 4000, threads: 128 }
      - { name: node-3, mflops: 4000, threads: 128 }
      - { name: node-4, mflops: 4000, threads: 128 }
volunteers:
  - { count: 10000, admitted: true, mflops: 1000, stay_seconds: 600, stay_shape: 0.7 }
prototypes:
  - { name: search, mflop: 1.0e+9, build_ticks: 0 }
requests:
  - { run: search, tasks: 1000000 }
