#!/bin/sh
# Remakes the pictures from the example data. Run it from the repository's root, after a build.
set -eu

draw() {
  name=$1 file=$2 title=$3
  shift 3
  build/framepipe plot "$file" -o "docs/pictures/$name.png" --title "$title" --size 640x460 --overwrite "$@"
}

job() {
  name=$1 title=$2
  shift 2
  build/framepipe run "configs/$name.yaml" -o "out/$name.h5" --overwrite --quiet
  draw "$name" "out/$name.h5" "$title" "$@"
}

build/framepipe run configs/demo.yaml --overwrite --quiet
draw before data/fibre.h5 "Before: a fibre recording" --size 560x430
draw after out/demo.h5 "After: detrend, bandpass, demean" --size 560x430
job fibre-earthquake "STA/LTA ratio"
job fibre-noise "Virtual shot from ambient noise"
build/framepipe run configs/fibre-catalogue.yaml -o out/ratio.h5 --set 'output.tables=out/{name}.csv' --overwrite --quiet
draw fibre-catalogue out/ratio.h5 "The ratio that triggers"
build/framepipe run configs/ultrasound-lines.yaml --overwrite --quiet
build/framepipe apply out/ultrasound-lines.h5 - axis speed=1540 --quiet | draw ultrasound-lines - "B-mode from scan lines"
job ultrasound-plane-waves "Plane-wave B-mode"
job ultrasound-sector "A convex probe"
job ultrasound-total-focusing "Total focusing"
build/framepipe run configs/ultrasound-must.yaml --overwrite --quiet
draw ultrasound-must out/ultrasound-must-flow.h5 "Speed towards the probe" --limits=-0.3,0.3 \
  --over out/ultrasound-must-b-mode.h5
job ultrasound-vessels "Power Doppler after the SVD filter"
job radar-ground "A buried pipe"
job radar-hill "A migrated section under its topography" --aspect 2
job radar-doppler "Power over the CFAR threshold"
build/framepipe run configs/electrodes-sorter.yaml --overwrite --quiet
build/framepipe apply out/run_g0_t0.imec0.ap.bin - select to=50ms --quiet |
  draw electrodes-sorter - "Spikes on two shanks, ready for sorting" --transpose
job electrodes "Spikes after the median reference" --size 720x560
build/framepipe run configs/fibre-stacks.yaml --overwrite --quiet
draw fibre-stacks out/dispersion/20250101T000000Z.h5 "Dispersion of a day's stack" --transpose
