# Writes made-up readings: 50 pumps, one reading a second each. Half-way, pump-7 starts to run hot.
# usage: awk -v rows=100000 -f sensors.awk > sensors.csv
BEGIN {
  srand(1)
  print "sensor,ts,temp"
  for (i = 0; i < rows; i++) {
    pump = i % 50
    noise = rand() + rand() + rand() - 1.5
    printf "pump-%d,%d,%.2f\n", pump, 1767225600 + int(i / 50), 20 + pump / 10 + noise + (pump == 7 && i > rows / 2) * 2
  }
}
