#!/bin/sh
# The child process that a probe with transport = "stdio" starts. README.md has the protocol.
# It is a shell script because that starts in a tenth of the time that Python needs.
cd @FOLDER@ 2>/dev/null || exit 1

# Opening one end of a named pipe would wait for ever if the host is gone. With both ends held
# for that moment, the next read or write finds it out.
exec 9<>tickets 3<tickets 9>&-
read -r _ <&3 || exit 1
set -C
n=0
until true 2>/dev/null >$n.taken; do
  n=$((n + 1))
  [ -p $n.orders ] || exit 1
done
exec 9<>$n.orders 3<$n.orders 9<>$n.answers 4>$n.answers 9<>$n.stdin 5>$n.stdin 9>&-

relay=
if [ -e /dev/stdin ] && ! [ /dev/stdin -ef /dev/null ]; then
  # A background command gets no stdin unless it is handed one.
  { @CAT@ <&6 >&5 2>/dev/null 3<&- 4>&- 5>&- 6<&- & } 6<&0
  relay=$!
fi
exec 5>&-
end_relay() {
  [ -z "$relay" ] || { kill -9 "$relay" && wait "$relay"; } 2>/dev/null
}

echo $$ "$relay" >&4
while read -r order <&3; do
  eval "$order"
  echo >&4
done
end_relay
exit 1
