# One definition per line, after the definitions that it calls.
# `<` and missing keys are not strict here.

# Control flow
def select(keep): if keep then . else empty end;
def error(message): (message | error) as $never | .;
def map(each): [.[] | each];
def map_values(each): .[] |= each;
def range($from; $upto): range($from; $upto; 1);
def range($upto): range(0; $upto; 1);
def recurse(next): def visit: ., (next | _round | visit); visit;
def recurse(next; keep): recurse(next | select(keep));
def recurse: ..;
def repeat(next): def turn: next, (_round | turn); turn;
def while(holds; next): def turn: select(holds) | ., (next | _round | turn); turn;
def until(done; next): def turn: if done then . else next | _round | turn end; turn;
def isempty(stream): first((stream | false), true);
def any(stream; holds): isempty(stream | select(holds)) | not;
def any(holds): any(.[]; holds);
def any: any(.[]; .);
def all(stream; holds): isempty(stream | select(holds | not));
def all(holds): all(.[]; holds);
def all: all(.[]; .);
def first: .[0];
def last: .[-1];
def nth($at): .[$at];
def nth($at; stream): if $at < 0 then error("nth needs an index from 0") else first(skip($at; stream)) end;

# Types
def nulls: select(. == null);
def values: select(. != null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(. >= []);
def scalars: select(. < []);
def finites: select(isinfinite or isnan | not);
def normals: select(isnormal);
def toarray: if type == "array" then . else [.] end;
def toboolean: if . == true or . == "true" then true elif . == false or . == "false" then false else error("cannot parse \(tojson) as a boolean") end;

# Numbers
def abs: if . < 0 then -. else . end;
def pow10: pow(10; .);
def gamma: lgamma;
def nearbyint: rint;
def logb: frexp[1] - 1;
def significand: frexp[0] * 2;
def drem($left; $right): remainder($left; $right);
def scalb($base; $power): $base * pow(2; $power);
def nexttoward($from; $toward): nextafter($from; $toward);

# Paths
def getpath($keys): reduce $keys[] as $key (.; .[$key]);
def setpath($keys; $new): getpath($keys) = $new;
def _by_paths(target): path(target) as $keys | getpath($keys);
def del(target): delpaths([path(target)]);
def paths: skip(1; path(..));
def paths(holds): path(.[]? | .. | select(holds));
def leaf_paths: paths(scalars);
def pick(selected): . as $whole | reduce path(selected) as $keys (null; setpath($keys; $whole | getpath($keys)));
def walk(each): def visit: if type == "array" then map(visit) else .[]? |= visit end | each; visit;
def tostream: def events($at): if . >= [] and length > 0 then keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($at + [$key])), [$at + $keys[-1:]] else [$at, .] end; events([]);
def fromstream(events): foreach events as $event ([null, false]; (if .[1] then null else .[0] end) as $sofar | ($event[0] | length) as $depth | if $event | length == 2 then [($sofar | setpath($event[0]; $event[1])), $depth == 0] else [$sofar, $depth == 1] end; select(.[1])[0]);
def truncate_stream($levels; events): events | select(.[0] | length > $levels) | .[0] |= .[$levels:];
def truncate_stream(events): . as $levels | null | truncate_stream($levels; events);

# Arrays and objects
def add(stream): reduce stream as $next (null; . + $next);
def add: add(.[]);
def keys: keys_unsorted | sort;
def in(container): . as $key | container | has($key);
def inside(container): . as $part | container | contains($part);
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];
def with_entries(each): to_entries | map(each) | from_entries;
def unique_by(key): group_by(key) | map(.[0]);
def unique: unique_by(.);
def min: min_by(.);
def max: max_by(.);
def flatten($levels): def spread($left): .[] | if type == "array" and $left > 0 then spread($left - 1) else . end; if $levels < 0 then error("flatten needs a depth from 0") else [spread($levels)] end;
def flatten: flatten(1000);
def transpose: . as $rows | [range(map(length) | max // 0) as $column | [$rows[][$column]]];
def combinations: reduce .[] as $choices ([]; . + ($choices[] | [.]));
def combinations($count): [range($count) as $each | .] | combinations;
def IN(candidates): . as $needle | any(candidates; . == $needle);
def IN(stream; candidates): any(stream == candidates; .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($table; rows; key): rows | [., $table[key]];
def JOIN($table; rows; key; combine): JOIN($table; rows; key) | combine;
def JOIN($table; key): [JOIN($table; .[]; key)];

# Text
def @text: tostring;
def @json: tojson;
def ascii: [.] | implode;
def trimstr($affix): ltrimstr($affix) | rtrimstr($affix);
def match($regex; $flags): _matches($regex; $flags)[];
def match($regex): match($regex; null);
def test($regex): test($regex; null);
def _named: [.captures[] | select(.name) | {(.name): .string}] | add // {};
def capture($regex; $flags): match($regex; $flags) | _named;
def capture($regex): capture($regex; null);
def scan($regex; $flags): match($regex; "g" + $flags) | if .captures == [] then .string else [.captures[].string] end;
def scan($regex): scan($regex; null);
def split($regex; $flags): _pieces($regex; "g" + $flags) | map(strings);
def splits($regex; $flags): split($regex; $flags)[];
def splits($regex): splits($regex; null);
def sub($regex; new; $flags): _pieces($regex; $flags) | map(if type == "object" then [new] else . end) | _spliced[];
def sub($regex; new): sub($regex; new; null);
def gsub($regex; new; $flags): sub($regex; new; "g" + $flags);
def gsub($regex; new): sub($regex; new; "g");

# Time
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def todate: todateiso8601;
def fromdate: fromdateiso8601;
