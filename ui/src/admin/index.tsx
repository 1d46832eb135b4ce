import { Lock } from "lucide-react";
import type { ComponentType } from "react";
import { Redirect } from "wouter";
import { address } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { EmptyState } from "@/kit/feedback";
import { NotFound } from "@/kit/NotFound";
import { Page } from "@/kit/Page";
import { ADMIN_SECTIONS, type SectionId, sectionsFor } from "./pages";
import { usePlace } from "./parts/Section";
import { Audit } from "./views/Audit";
import { Bundles } from "./views/Bundles";
import { Connections } from "./views/Connections";
import { Executors } from "./views/Executors";
import { Grants } from "./views/Grants";
import { Pools } from "./views/Pools";
import { Query } from "./views/Query";
import { Roles } from "./views/Roles";
import { ServiceAccounts } from "./views/ServiceAccounts";
import { Teams } from "./views/Teams";
import { Tokens } from "./views/Tokens";
import { Users } from "./views/Users";
import { Variables } from "./views/Variables";

const PAGES: Record<SectionId, ComponentType> = {
  variables: Variables,
  connections: Connections,
  pools: Pools,
  query: Query,
  bundles: Bundles,
  executors: Executors,
  users: Users,
  "service-accounts": ServiceAccounts,
  teams: Teams,
  roles: Roles,
  grants: Grants,
  tokens: Tokens,
  audit: Audit,
};

export default function Admin() {
  const { section } = usePlace();
  const offered = sectionsFor(useCan());
  if (!section && offered[0]) return <Redirect replace to={address(["admin", offered[0]])} />;
  if (section && !Object.hasOwn(PAGES, section)) return <NotFound />;
  if (!offered.includes(section)) {
    return (
      <Page title={ADMIN_SECTIONS[section]?.label ?? "Admin"}>
        <EmptyState icon={Lock} title="You may not see this">
          Ask an administrator for access.
        </EmptyState>
      </Page>
    );
  }
  const Shown = PAGES[section];
  return <Shown />;
}
