# Reads a preprocessor's output. For each file that is not the system's, prints its name, the
# lines of which code is left, the lines of which only an empty statement is left, and the numbers
# of the translation units that hold it.
# A line that starts with `<` is for the step itself.
# $OURS has the job's own folders, a line each, and $SEARCH the folders of Fortran's `include`.

function is_the_systems(path,    i) {
    if (path ~ /^<|\/$/) return 1
    if (path !~ /^\/(usr|opt)\//) return 0
    for (i in ours) if (index(path, ours[i] "/") == 1) return 0
    return 1
}

function meet(path) {
    if (!(path in wanted)) wanted[path] = !is_the_systems(path)
    if (latest[path] != unit) units[path] = units[path] " " unit
    latest[path] = unit
}

function enter(path) {
    meet(path)
    file = path
    watching = wanted[path]
}

function note(set, number) {
    if (set in last && (last[set] == number || last[set] == number - 1)) {
        last[set] = number
        return
    }
    ranges[set] = closed(set) "," number
    last[set] = number
}

function closed(set) {
    return set in last ? ranges[set] "-" last[set] : ""
}

# The compiler reads such a file itself, whole.
function include_for_fortran(text, from,    name, places, count, i, path, number, row) {
    if (tolower(text) !~ /^[ \t]*include[ \t]*["']/) return
    name = text
    sub(/^[^"']*["']/, "", name)
    sub(/["'].*/, "", name)
    sub(/[^\/]*$/, ".", from)
    count = split(from ":" ENVIRON["SEARCH"], places, ":")
    for (i = 1; i <= count; i++) {
        path = name ~ /^\// ? name : places[i] "/" name
        if (path in wanted) {
            meet(path)
            return
        }
        while ((getline row < path) > 0) {
            meet(path)
            note("code" path, ++number)
            include_for_fortran(row, path)
        }
        close(path)
        if (number) return
    }
}

# Notes whether a macro with parameters makes no use of any.
function define(text,    name, parameters, body, count, i) {
    name = substr(text, 9, index(text, "(") - 9)
    body = substr(text, index(text, ")") + 1)
    sub(/^[^(]*\(/, "", text)
    count = split(substr(text, 1, index(text, ")") - 1), parameters, /[, .]+/)
    delete drops[name]
    if (index(body, "__VA_")) return
    gsub(/[^A-Za-z0-9_]/, " ", body)
    for (i = 1; i <= count; i++)
        if (parameters[i] != "" && index(body " ", " " parameters[i] " ")) return
    if (count) drops[name]
}

BEGIN { split(ENVIRON["OURS"], ours, "\n") }

/^#/ {
    if ($0 ~ /^#(line)? [0-9]+ "/) {
        line = $2 + 0
        path = substr($0, index($0, "\"") + 1)
        sub(/"[ 0-9]*$/, "", path)
        enter(path)
        next
    }
    if ($0 == "# unit") {
        unit++
        watching = 0
    }
    if ($0 == "# unreadable") print "<unreadable"
    if ($1 == "#define" && index($2, "(")) define($0)
}

watching && /[^ \t\r]/ {
    if ($0 ~ /^([ \t\r(){};0]|void|do|while|static_cast<void>)*$/) note("emptied" file, line)
    else note("code" file, line)
    if ($0 ~ /^[ \t]*[iI][nN][cC]/) include_for_fortran($0, file)
}

{ line++ }

END {
    printf "<drops\t"
    for (name in drops) printf "%s ", name
    print ""
    for (path in wanted)
        if (wanted[path])
            print path "\t0-0" closed("code" path) "\t0-0" closed("emptied" path) "\t" units[path]
}
