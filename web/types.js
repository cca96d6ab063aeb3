// The types of the page's data, for `deno check`. The page does not load this file.
// Fields in snake_case come unchanged from run.json, which quicrig.results.model describes.

/** @typedef {"server" | "client"} Role */
/** @typedef {"passed" | "failed" | "error" | "unsupported" | "skipped" | "unfinished"} Outcome */
/** @typedef {Map<Outcome, number>} Counts */
/** @typedef {[string, string][]} Pairs */
/** @typedef {string[][]} Conditions Each is a term and its text. */
/** @typedef {{cpu: string, cores: number | null, kernel: string, governor: string}} Host */

/**
 * @typedef {object} Site What site.js holds.
 * @property {number} format
 * @property {string} revision
 * @property {RunEntry[]} runs The oldest first.
 * @property {string[]} latest The keys of the runs in the first view.
 * @property {string[]} partial Those of them that are mostly superseded.
 * @property {string[]} unreadable
 * @property {Pairs} badges Each stack's name with its file.
 */

/**
 * @typedef {object} RunEntry What the page knows of a run before it loads it.
 * @property {string} key
 * @property {string} revision
 * @property {string} name
 * @property {number | null} start_time
 * @property {string} profile
 * @property {string} experiment
 * @property {Host} host
 * @property {number} stack_count
 * @property {Record<string, number>} outcomes
 * @property {boolean} has_logs
 * @property {string} variant How its conditions differ from those of other runs with its profile's name.
 * @property {Record<string, string>} labels For its stacks whose names another source uses too.
 */

/**
 * @typedef {object} Run
 * @property {string} key
 * @property {string} revision
 * @property {string} name
 * @property {number | null} start_time
 * @property {number | null} end_time
 * @property {number | null} planned_cells
 * @property {number | null} tcp_ceiling_mbps
 * @property {Pairs} setup What its profile asked for, or what its imported file says of its conditions.
 * @property {string} profile
 * @property {string} experiment
 * @property {Host} host
 * @property {string[]} notes
 * @property {Map<string, Stack>} stacks
 * @property {Map<string, Test>} tests
 * @property {Cell[]} cells
 * @property {Map<string, Cell>} cellsById
 */

/**
 * @typedef {object} Stack
 * @property {string} name
 * @property {string} label Its name, and its source too if the site has another stack of that name.
 * @property {string} source Empty unless it was imported.
 * @property {string} kernelName That of the same image on kernel sockets.
 * @property {string} datapath
 * @property {"stock" | "tuned" | "unknown"} [tier]
 * @property {string} image
 * @property {string} image_id
 * @property {string} image_created
 * @property {number | null} built In Unix seconds.
 * @property {number | null} ageDays At the start of the run.
 * @property {boolean} isEarlier A later run on show has another image of it.
 * @property {string} url
 * @property {string} version
 * @property {string} origin
 * @property {boolean} [is_profile_guided]
 * @property {readonly {name: string, version: string}[]} libraries
 * @property {string} [details] The script with the details of its cells as a server.
 */

/** @typedef {{name: string, label: string, unit: string, higher_is_better: boolean}} TestMetric */

/**
 * @typedef {object} Test
 * @property {string} name
 * @property {string} abbreviation
 * @property {string} description
 * @property {boolean} is_measurement
 * @property {TestMetric[]} metrics The first is the headline.
 * @property {number} position In running order.
 * @property {number} among The number of its run's tests.
 * @property {number | null} simulated_mbps The link's rate, for a measurement across the simulator.
 */

/**
 * @typedef {object} Cell
 * @property {string} id The same in every run, and part of a permalink.
 * @property {Run} run
 * @property {Stack} server
 * @property {Stack} client
 * @property {Test} test
 * @property {Pairs} settings
 * @property {string} variant The settings that make it another cell than its namesake in another run.
 * @property {string} slot With its pair and profile, what a later cell must share to take its place.
 * @property {Outcome} outcome
 * @property {string} reason
 * @property {{side: Role | null, summary: string, likeness: string} | null} cause
 * @property {Map<string, Figure>} figures By the name of a metric or a cost.
 * @property {number | null} capacity The simulated link's rate, for a measurement that crossed one.
 * @property {{stack: string, label: string, rank: number, settings: string, machine: string} | null} way
 * @property {string[]} warnings
 * @property {boolean} flaky
 * @property {string} knownFailure
 * @property {string} link
 * @property {Shape | null} shape
 * @property {TimeSeries | null} series That of its median sample.
 * @property {string} profile
 * @property {Host} host
 * @property {Record<Role, Card> | null} hardware
 * @property {Sample[]} samples
 * @property {{mean_mbps: number, deviation_mbps?: number} | null} average
 * @property {{text: string, values?: number[]} | null} figure An imported result that is no goodput.
 * @property {string[]} marks
 * @property {Partial<Record<Role, CpuProfile>> | null} cpuProfiles
 * @property {{source: string, packets: number, cdf: [number, number][]} | null} gaps
 * @property {[number, number][]} latencyTail Microseconds, and the share of requests that took at least so long.
 */

/**
 * @typedef {{count: number, min: number, lower: number, median: number, upper: number, max: number, mean: number,
 *   interval?: [number, number], confidence?: number}} Figure As reports/shown.py works it out.
 */

/** @typedef {{delay_ms: number, bandwidth_mbps: number, queue_bytes: number, loss?: number, aqm?: string, competitor?: string}} Shape */
/** @typedef {{step_s: number, values: Record<string, (number | null)[]>}} TimeSeries */

/** @typedef {Cell & {command: string, duration_s: number, attempts: Attempt[], warmups: Sample[], set_aside: Sample[]}} OpenCell */

/**
 * @typedef {object} Sample Until its cell is opened, it lacks whatever has its default.
 * @property {number} [goodput_mbps]
 * @property {Record<string, number>} [metrics]
 * @property {TimeSeries} [series]
 * @property {string[]} [marks]
 * @property {string} [limit]
 * @property {string[]} [checks]
 * @property {Partial<Record<Role, Record<string, any>>>} [costs]
 */

/**
 * @typedef {object} Attempt
 * @property {Outcome} outcome
 * @property {string} reason
 * @property {string} purpose
 * @property {number} repetition
 * @property {number | null} seed
 * @property {boolean} unfaithful
 * @property {number} duration_s
 * @property {Log[]} files
 * @property {string[]} others
 */

/** @typedef {{name: string, href?: string, bytes?: number, problem?: string}} Log */
/** @typedef {{host?: string, cpu?: string, port?: string, vf?: number, model?: string, driver?: string, firmware?: string, speed_mbps?: number, mtu?: number}} Card */
/** @typedef {{event: string, categories: Record<string, number>, samples: number, idle_share?: number, flame_graph?: {file?: string, problem?: string}}} CpuProfile */

/**
 * @typedef {object} Metric Something that can be plotted of a cell's samples.
 * @property {string} [name] In the URL and in exports.
 * @property {string} label
 * @property {string} unit
 * @property {(value: number) => string} format
 * @property {(cell: Cell) => number[]} [valuesOf]
 */

/** @typedef {typeof LIGHT_THEME} Theme */

/**
 * @typedef {object} Column See dataTable.
 * @property {string} [name]
 * @property {string | false | null} [label]
 * @property {(row: any) => any} value
 * @property {(value: any, row?: any) => any} [show]
 * @property {boolean} [isNumber]
 */

/**
 * @typedef {object} HistoryIndex What changed among all runs. Numbers are positions in `runs`.
 * @property {RunEntry[]} runs
 * @property {[number, number] | null} comparable The latest two runs that have cells in common.
 * @property {{name: string, file: string, clients: string[]}[]} servers
 * @property {{server: string, client: string}[]} changes The latest first.
 * @property {number} change_count
 * @property {{stack: string, run: number, from: string[], to: string[]}[]} image_changes
 * @property {number} false_alarm_rate
 * @property {number} min_effect
 * @property {number} beyond_a_machine
 * @property {number} min_samples
 */

/**
 * @typedef {object} Series One cell through all runs.
 * @property {string} cell
 * @property {TestMetric | null} metric
 * @property {string} server
 * @property {string} client
 * @property {string} test
 * @property {string} profile
 * @property {string} settings
 * @property {string} outcomes An initial for each run, or "." where it lacks the cell.
 * @property {{run: number, median: number, min: number, max: number, link: string, marks: string[]}[]} figures
 * @property {{run: number, effect: number, p_value: number}[]} shifts
 */
