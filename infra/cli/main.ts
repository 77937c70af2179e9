#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../../adapters/errors.js';
import { packageFile } from '../paths.js';
import type { Role } from '../roles.js';
import type { ExportOptions } from './audit-commands.js';
import type { AuditOptions, Options } from './read-commands.js';
import type { RescueFlags } from './rescue.js';

// Commands load their code when they run, so that none pays for the others' libraries.
const reading = (): Promise<typeof import('./read-commands.js')> => import('./read-commands.js');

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

printing('status <cluster>', "show each member's role and health").action(
  async (cluster: string, _, command: Command) => (await reading()).status(cluster, optionsOf(command)),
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
  .option('--before <record>', 'only records with a lower number', wholeNumber)
  .option('--limit <count>', 'how many records', wholeNumber, 1000)
  .action(async (cluster: string | undefined, _, command: Command) =>
    (await reading()).audit(cluster, optionsOf<AuditOptions>(command)),
  );

audit
  .command('verify')
  .description('check the hash chain; exits 1 if it is broken')
  .action(async (_, command: Command) => (await reading()).verifyAudit(optionsOf(command)));

audit
  .command('export [cluster]')
  .description('write every record, oldest first; takes --run and --before too')
  .addOption(
    new Option('--format <format>', 'JSON Lines, or CSV for spreadsheets').choices(['jsonl', 'csv']).default('jsonl'),
  )
  .action(async (cluster: string | undefined, _, command: Command) =>
    (await import('./audit-commands.js')).exportAudit(cluster, optionsOf<ExportOptions>(command)),
  );

audit
  .command('migrate')
  .description('copy the trail in dataDir to the database that audit.url names')
  .action(async (_, command: Command) => (await import('./audit-commands.js')).migrateAudit(optionsOf(command)));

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
