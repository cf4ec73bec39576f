start=$(date +%s%N)
for order in $(seq 40); do /bin/echo "$order" >> orders.log; done
echo "$((40000000000 / ($(date +%s%N) - start))) orders/s"
