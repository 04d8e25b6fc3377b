# A sector image from a convex probe and diverging waves. See docs/fields/ultrasound.md.
input:
  path: ../data/ultrasound-sector.h5
stages:
  - beamform:               # the file gives the curve of the probe and the waves' sources
      x: {start: -32 mm, stop: 32 mm, count: 641}
      z: {start: -2 mm, stop: 34 mm, count: 361}
      f_number: 1           # measured from the direction that each element faces
      apodization: hann
  - envelope
  - db: {range: 55}
output:
  path: ../out/{stem}.h5
  plot: true
