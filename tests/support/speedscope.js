// node speedscope.js PACKAGE FILE: prints the calls that speedscope's importer finds in the file,
// as {"thread": [[depth, name, start, end], ...]} with times in nanoseconds.
// The package is one script for a browser. It runs here as far as the function that imports a file.
'use strict';
const fs = require('fs'), path = require('path'), vm = require('vm');

const [folder, file] = process.argv.slice(2);
const release = path.join(folder, 'dist/release');
const bundle = fs.readdirSync(release).find(name => /^speedscope-.*\.js$/.test(name));
const importer = /async function (\w+)\(\w+,\w+\)\{return\(await \w+\)\.importProfileGroupFromText/;
const source = fs.readFileSync(path.join(release, bundle), 'utf8');

const anything = new Proxy(function () {}, {
    get: (_, key) => key === Symbol.toPrimitive ? () => '' : key === 'then' ? undefined : anything,
    apply: () => anything,
    construct: () => anything,
});
const complaints = [];
const complain = (...words) => complaints.push(words.join(' '));
const browser = {
    self: anything, window: anything, document: anything, navigator: anything, location: anything,
    setTimeout, clearTimeout, TextDecoder, TextEncoder, URL,
    console: {log() {}, warn: complain, error: complain},
};

function loadImporter() {
    try {
        vm.runInNewContext(source.replace(importer, 'throw {importer: $1}; $&'), browser);
    } catch (thrown) {
        if (thrown.importer)
            return thrown.importer;
        throw thrown;
    }
    throw new Error('this version of speedscope has no importer where it is expected');
}

function callsOf(profile) {
    const calls = [], open = [];
    const nanoseconds = value => Math.round(1000 * value);
    profile.forEachCall((node, value) => {
        open.push([open.length, node.frame.name, nanoseconds(value)]);
        calls.push(open[open.length - 1]);
    }, (node, value) => open.pop().push(nanoseconds(value)));
    return calls;
}

loadImporter()(file, fs.readFileSync(file, 'utf8')).then(group => {
    if (complaints.length)
        throw new Error(complaints.join('\n'));
    console.log(JSON.stringify(
        Object.fromEntries(group.profiles.map(profile => [profile.getName(), callsOf(profile)]))));
});
