# Lists the earthquakes in an archive of fibre files, one row each. See docs/fields/fibre.md.
input:
  path: ../data/fibre-catalogue/*.h5
  continuous: true
stages:
  - bandpass: {low: 3 Hz, high: 15 Hz, zero_phase: false}   # one way only, so that no trigger comes early
  - bad_vectors                                             # dead and noisy channels take no part
  - sta_lta: {short: 0.3 s, long: 8 s, method: recursive}
  - detect: {threshold: 5, "off": 1.5, coincidence: 8}      # 8 of the 24 channels must agree
output:
  tables: ../out/fibre-catalogue/{name}-{stem}.csv
