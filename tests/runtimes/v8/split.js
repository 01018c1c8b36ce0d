// Spends three quarters of its time under heavy() and one under light(). The tests know these line numbers.
// Usage: node split.js WORK SECONDS [PID]. WORK is one of `works`; PID is stopped for a last 0.1 s of it.
const fs = require('fs');

function loop(n) {
  let x = 1;
  for (let i = 0; i < n; i++) x = (Math.imul(x, 31) + i) ^ (x >>> 3);
  return x;
}

function lines(n) {
  let x = 1;
  for (let i = 0; i < 3 * n; i++) x = (Math.imul(x, 31) + i) ^ (x >>> 3);
  for (let i = 0; i < n; i++) x = (Math.imul(x, 31) + i) ^ (x >>> 3);
  return x;
}

function tiny(x) {
  return x + 1;
}

// Most of its time is in prologues and epilogues. The extra argument takes the longer way out.
function calls(n) {
  let x = 0;
  for (let i = 0; i < n; i++) x = tiny(x, i);
  return x;
}

const survivors = new Array(2000);

function closures(n) {
  for (let i = 0; i < n; i += 50) {
    const shortLived = () => {
      for (let j = 0; j < 50; j++) survivors[(i + j) % survivors.length] = [i, j, {}];
    };
    shortLived();
  }
}

function compare(a, b) {
  return a - b;
}

const numbers = Array.from({ length: 500 }, (_, i) => (i * 7919) % 503);
const words = 'some words '.repeat(500);

function library(n) {
  for (let i = 0; i < n; i += 5000) {
    JSON.parse(JSON.stringify(numbers)).sort(compare);
    /(\w+) \1$/.test(words);
  }
}

function files(n) {
  for (let i = 0; i < n; i += 5000) fs.readFileSync(__filename);
}

const works = { loop, lines, calls, closures, library, files };
const work = works[process.argv[2]];

function heavy(n) {
  work(3 * n);
}

function light(n) {
  work(n);
}

function round(n) {
  heavy(n);
  light(n);
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

// Brief rounds let the compilers finish, and then each round grows to about 20 ms.
function warmUp() {
  const end = cpuSeconds() + 0.1;
  for (let i = 0; i < 50000 && (i % 20 > 0 || cpuSeconds() < end); i++) round(2);
  for (let n = 1000; ; n *= 2) {
    const start = cpuSeconds();
    round(n);
    if (cpuSeconds() - start > 0.012) return n;
  }
}

function main(n, seconds) {
  for (const end = cpuSeconds() + seconds; cpuSeconds() < end; ) round(n);
}

const size = warmUp();
fs.writeSync(1, 'ready\n');
main(size, Number(process.argv[3]));
if (process.argv[4]) {
  process.kill(Number(process.argv[4]), 'SIGSTOP');
  main(size, 0.1);
}
