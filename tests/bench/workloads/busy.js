// Keeps Node busy in generated code, built-ins and the collector for as many seconds of CPU time as the argument says.
// Prints its CPU time, its rounds of work for each second of wall time, and its pid.
'use strict';

const makeTree = (depth) => (depth === 0 ? { name: `leaf ${Math.random()}` } : { children: [makeTree(depth - 1), makeTree(depth - 1)] });
const listNames = (tree) => (tree.children ? tree.children.flatMap(listNames) : [tree.name]);

function work() {
  const names = listNames(JSON.parse(JSON.stringify(makeTree(10))));
  return names.map((name) => name.replace(/\d{3}/g, '#')).sort((a, b) => a.length - b.length);
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

const start = process.uptime();
let rounds = 0;
for (; cpuSeconds() < Number(process.argv[2]); rounds++) work();
console.log(cpuSeconds(), rounds / (process.uptime() - start), process.pid);
