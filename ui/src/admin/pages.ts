import {
  Bot,
  Braces,
  Database,
  FolderGit2,
  KeyRound,
  Layers,
  type LucideIcon,
  Plug,
  ScrollText,
  Server,
  Shield,
  ShieldCheck,
  User,
  Users,
} from "lucide-react";
import { type Can, EVERYWHERE } from "@/data/caller";

interface AdminPage {
  label: string;
  icon: LucideIcon;
  about: string;
  allowed(can: Can): boolean;
}

/** The admin pages, by the word in their address. */
export const ADMIN_SECTIONS = {
  variables: {
    label: "Variables",
    icon: Braces,
    about: "Values that tasks look up by key. They are stored encrypted.",
    allowed: (can) => can("variables.read"),
  },
  connections: {
    label: "Connections",
    icon: Plug,
    about: "How tasks reach outside systems. They are stored encrypted.",
    allowed: (can) => can("connections.read"),
  },
  pools: {
    label: "Pools",
    icon: Layers,
    about: "Limits on how many tasks run at once.",
    allowed: (can) => can("pools.read"),
  },
  query: {
    label: "Query",
    icon: Database,
    about: "SQL through a connection, on one of the team's executors.",
    allowed: (can) => can("queries.run"),
  },
  bundles: {
    label: "Bundles",
    icon: FolderGit2,
    about: "The folders and git repositories that hold DAG files.",
    allowed: (can) => can("bundles.read"),
  },
  executors: {
    label: "Executors",
    icon: Server,
    about: "The processes that run tasks and triggers.",
    allowed: (can) => can("executors.read"),
  },
  users: {
    label: "Users",
    icon: User,
    about: "The people who can sign in.",
    allowed: (can) => can("access.read", EVERYWHERE),
  },
  "service-accounts": {
    label: "Service accounts",
    icon: Bot,
    about: "Identities for programs, which call with tokens.",
    allowed: (can) => can("access.read"),
  },
  teams: {
    label: "Teams",
    icon: Users,
    about: "Each has its own DAGs, secrets, pools and executors.",
    allowed: (can) => can("access.read") || can("teams.edit"),
  },
  roles: {
    label: "Roles",
    icon: Shield,
    about: "Named sets of permissions.",
    allowed: (can) => can("access.read"),
  },
  grants: {
    label: "Grants",
    icon: ShieldCheck,
    about: "Which people, groups and programs hold which role, and where.",
    allowed: (can) => can("access.read"),
  },
  tokens: {
    label: "Tokens",
    icon: KeyRound,
    about: "The credentials of service accounts, parsers and executors.",
    allowed: (can) => can("access.read"),
  },
  audit: {
    label: "Audit log",
    icon: ScrollText,
    about: "Every change, sign-in and denial.",
    allowed: (can) => can("audit.read"),
  },
} satisfies Record<string, AdminPage>;

export type SectionId = keyof typeof ADMIN_SECTIONS;

export function sectionsFor(can: Can): SectionId[] {
  return (Object.keys(ADMIN_SECTIONS) as SectionId[]).filter((id) =>
    ADMIN_SECTIONS[id].allowed(can),
  );
}

export const ADMIN_PAGES = Object.entries(ADMIN_SECTIONS).map(([id, page]) => ({
  ...page,
  href: `/admin/${id}`,
}));
