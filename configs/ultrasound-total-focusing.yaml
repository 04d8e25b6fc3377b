# Total focusing of a half-matrix capture. See docs/fields/ultrasound.md.
input:
  path: ../data/ultrasound-total-focusing.h5
stages:
  - analytic: {pad: 64}
  - beamform:               # the file gives the elements, each vector's pair of them, and the speed of sound
      x: {start: -12 mm, stop: 12 mm, count: 241}
      z: {start: 5 mm, stop: 28 mm, count: 231}
      f_number: 0
  - envelope
  - db: {range: 40}
output:
  path: ../out/{stem}.h5
  plot: true
