#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../../adapters/errors.js';
import type { DoctorFlags } from '../doctor/index.js';
import { packageFile } from '../paths.js';
import type { Role } from '../roles.js';
import type { AuditOptions } from './audit-commands.js';
import type { BreakGlassFlags } from './break-glass.js';
import type { InitFlags } from './init.js';
import type { StarterFlags } from './new-runbook.js';
import type { Options } from './read-commands.js';
import type { RescueFlags } from './rescue.js';

// Commands load their code when they run, so that none pays for the others' libraries.
const reading = (): Promise<typeof import('./read-commands.js')> => import('./read-commands.js');
const auditing = (): Promise<typeof import('./audit-commands.js')> => import('./audit-commands.js');

const { version, description } = JSON.parse(readFileSync(packageFile, 'utf8')) as Record<string, string>;
const program = new Command('dbabot')
  .description(description ?? '')
  .version(version ?? '')
  .option('--config <file>', 'the config file', process.env.DBABOT_CONFIG ?? 'dbabot.yaml')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('Run dbabot --help for the commands.');

const printing = (name: string, summary: string): Command =>
  program.command(name).description(summary).option('--json', 'print JSON');

const optionsOf = <Extra = unknown>(command: Command): Options & Extra => command.optsWithGlobals();

function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Expected a whole number above 0.');
  return Number(text);
}

/** The others write their own records, or have no trail. `audit verify` and `migrate` must leave it as it is. */
const RECORDED = [
  'plan',
  'clusters',
  'status',
  'checkup',
  'diff',
  'readiness',
  'sessions',
  'queries',
  'space',
  'backups',
  'access',
  'find-transactions',
  'lookup',
  'runs',
  'show',
  'audit',
  'audit export',
  'break-glass',
];

program.hook('preAction', async (_, command) => {
  const names = command.parent === program ? [command.name()] : [command.parent?.name() ?? '', command.name()];
  if (!RECORDED.includes(names.join(' '))) return;
  const { config, json: _json, ...options } = optionsOf(command);
  // Parameters are left out, since they are not checked yet and could be anything.
  const named = command.processedArgs.filter((word) => typeof word === 'string').map((word) => word.slice(0, 100));
  await (await import('./operator.js')).tryToRecordUse(config, { words: [...names, ...named], options });
});

printing('init', 'write a commented config, the Slack manifest and the database grants beside --config')
  .addOption(
    new Option('--mysql <series>', 'the MySQL version, since 8.0 names one grant differently')
      .choices(['8.0', '8.4', '9'])
      .default('8.4'),
  )
  .option('--from <address>', "read a live cluster's members from this one, with the password in DBABOT_FROM_PASSWORD")
  .option('--user <name>', 'the account for --from', 'root')
  .addOption(new Option('--tls <mode>', 'for --from').choices(['verify', 'required', 'off']).default('verify'))
  .option('--ca <file>', 'the authority, for --from')
  .option('--cert <file>', "the client's certificate, for --from")
  .option('--key <file>', 'its key, for --from')
  .action(async (_, command: Command) => (await import('./init.js')).init(optionsOf<InitFlags>(command)));

printing('doctor [cluster]', 'check Slack, Temporal, the audit trail and every member; exits 1 if a check fails')
  .addOption(new Option('--role <role>', 'only what this role needs').choices(['bot', 'worker']))
  .action(async (cluster: string | undefined, _, command: Command) =>
    (await import('../doctor/index.js')).doctor(cluster, optionsOf<DoctorFlags>(command)),
  );

function serving(name: string, summary: string, roles: Role[]): void {
  program
    .command(name)
    .description(summary)
    .action(async (_, command: Command) => {
      const { serve } = await import('../serve.js');
      await serve(optionsOf(command).config, roles, { localTemporal: name === 'start' });
    });
}

serving('start', 'run the bot, the worker and, unless one is configured, a local Temporal server', ['bot', 'worker']);
serving('bot', 'run the Slack side alone; it needs no database credentials', ['bot']);
serving('worker', 'run the database side alone; it needs no Slack tokens', ['worker']);

program
  .command('demo')
  .description('try dbabot on real servers and a local Slack, all on this machine')
  .option('--scripted', 'play the runbooks through, print the cards and exit', false)
  .action(async (options: { scripted: boolean }) => (await import('../lab/demo.js')).demo(options));

printing('plan <runbook> <cluster> [name=value...]', 'show what a runbook would do; exits 1 if it would be refused')
  .allowUnknownOption()
  .action(async (runbook: string, cluster: string, params: string[], _, command: Command) =>
    (await reading()).plan(runbook, [cluster, ...params], optionsOf(command)),
  );

printing('clusters [labels]', 'list the clusters, with their labels and policy').action(
  async (labels: string | undefined, _, command: Command) => (await reading()).clusters(labels, optionsOf(command)),
);

printing('status <cluster>', "show what is wrong, and each member's role")
  .option('--check', 'exit 1 unless all is well')
  .action(async (cluster: string, _, command: Command) => (await reading()).status(cluster, optionsOf(command)));

printing('checkup <cluster>', 'say what is set up badly or under strain; exits 1 on a critical finding').action(
  async (cluster: string, _, command: Command) => (await reading()).checkup(cluster, optionsOf(command)),
);

printing(
  'diff <cluster> [other] [another]',
  'show the settings that differ: of a cluster, of cluster/member, or of two',
).action(async (_first, _second, _third, _, command: Command) =>
  (await reading()).differences(command.args, optionsOf(command)),
);

printing('readiness [cluster]', 'say which clusters could not switch over now; exits 1 if there is one').action(
  async (cluster: string | undefined, _, command: Command) => (await reading()).readiness(cluster, optionsOf(command)),
);

function lookup(name: string, summary: string): void {
  printing(`${name} <cluster> [name=value...]`, summary)
    .allowUnknownOption()
    .action(async (cluster: string, params: string[], _, command: Command) =>
      (await reading()).look(name, [cluster, ...params], optionsOf(command)),
    );
}

lookup('sessions', 'show what runs, and who blocks whom');
lookup('queries', 'show the statements that cost most over the next seconds');
lookup('space', 'show what takes the disks');
lookup('backups', "list a cluster's backups");
lookup('access', 'list the roles that grant-access has given');
lookup('find-transactions', "search a MySQL cluster's binary logs");

printing('lookup <name> <cluster> [name=value...]', "run one of your team's lookups")
  .allowUnknownOption()
  .action(async (name: string, cluster: string, params: string[], _, command: Command) =>
    (await reading()).look(name, [cluster, ...params], optionsOf(command)),
  );

printing('new-runbook <name>', 'write a runbook to start from, and its test, into the folder runbooks beside --config')
  .addOption(new Option('--engine <engine>', 'what it runs on').choices(['mysql', 'mongodb']).default('mysql'))
  .option('--typescript', 'in TypeScript rather than YAML')
  .action(async (name: string, _, command: Command) =>
    (await import('./new-runbook.js')).newRunbook(name, optionsOf<StarterFlags>(command)),
  );

printing('runs [cluster]', 'list open and recent runs')
  .option('--limit <count>', 'how many finished runs', wholeNumber, 20)
  .action(async (cluster: string | undefined, _, command: Command) =>
    (await reading()).runs(cluster, optionsOf(command)),
  );

printing('show <run>', 'show one run, with every statement that it sent').action(
  async (run: string, _, command: Command) => (await reading()).show(run, optionsOf(command)),
);

const audit = printing('audit [cluster]', 'print the newest records of the audit trail')
  .option('--run <id>', "only this run's records")
  .option('--cluster <name>', 'only the records of this cluster, or of those with these labels')
  .option('--person <who>', 'only what this person did, by their Slack ID or full name')
  .option('--runbook <name>', "only this runbook's records")
  .option('--outcome <state>', 'only the records of runs that ended in this state')
  .option('--since <date>', 'from this day (UTC) or time on')
  .option('--until <date>', 'up to and including this day (UTC) or time')
  .option('--quarter <quarter>', 'only this quarter (UTC), such as 2026-Q4')
  .option('--unreviewed', 'only the break-glass runs that nobody has reviewed')
  .option('--before <record>', 'only records with a lower number', wholeNumber)
  .option('--limit <count>', 'how many records', wholeNumber, 1000)
  .action(async (cluster: string | undefined, _, command: Command) =>
    (await auditing()).listAudit(cluster, optionsOf<AuditOptions>(command)),
  );

audit
  .command('verify [file]')
  .description('check the hash chain of the trail, or of an exported file on its own; exits 1 if it is broken')
  .option(
    '--head <number:hash>',
    'a head from a receipt to check against; may be repeated',
    (head, heads: string[] = []) => [...heads, head],
  )
  .action(async (file: string | undefined, _, command: Command) =>
    (await auditing()).verifyAudit(file, optionsOf<AuditOptions>(command)),
  );

audit
  .command('export [cluster]')
  .description('write every record that the filters of audit let through, oldest first')
  .addOption(
    new Option('--format <format>', 'JSON Lines, or CSV for spreadsheets').choices(['jsonl', 'csv']).default('jsonl'),
  )
  .action(async (cluster: string | undefined, _, command: Command) =>
    (await auditing()).exportAudit(cluster, optionsOf<AuditOptions>(command)),
  );

audit
  .command('migrate')
  .description('copy the trail in dataDir to the database that audit.url names')
  .action(async (_, command: Command) => (await auditing()).migrateAudit(optionsOf(command)));

printing('break-glass <runbook> <cluster> [name=value...]', 'run a runbook alone while Slack is down; needs --reason')
  .allowUnknownOption()
  .option('--yes', 'approve each gate without asking')
  .action(async (runbook: string, cluster: string, params: string[], _, command: Command) =>
    (await import('./break-glass.js')).breakGlass(runbook, [cluster, ...params], optionsOf<BreakGlassFlags>(command)),
  );

printing('rescue <cluster>', 'return a half-switched MySQL set to one writable primary, without Slack or Temporal')
  .option('--primary <member>', 'the member to keep or make writable, where the servers leave that open')
  .option('--without <members>', 'dead replicas to leave out, separated by commas')
  .option('--reason <text>', 'why, for the audit trail')
  .option('--yes', 'go ahead without asking')
  .action(async (cluster: string, _, command: Command) =>
    (await import('./rescue.js')).rescue(cluster, optionsOf<RescueFlags>(command)),
  );

// A reader such as `head` may close the pipe early.
process.stdout.on('error', () => process.exit());

try {
  await program.parseAsync();
} catch (error) {
  const { usage } = error as { usage?: string };
  console.error(usage ? `${messageOf(error)}\nUsage: dbabot ${usage}` : messageOf(error));
  process.exitCode = 1;
}
// Client libraries may keep sockets open, so the process ends once its output is written.
process.stdout.write('', () => process.stderr.write('', () => process.exit()));
